import { spawn } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { httpRequest } from "../../src/drivers/kit/http-request.js";
import { certificateAuthority, writeKeyPair } from "./certificates.js";
import { eventually } from "./eventually.js";
import { freePort } from "./programs.js";
import { scratchDirectory } from "./scratch.js";

export const SUSHY_LOGIN = { username: "operator", password: "pa:ss wörd" };
const PASSWORD_BCRYPT = "$2b$04$7kAn82tZ3ICRdzEmJPaZ5ejD74aG1o2SXC/Mhs4I8kBA6bWNIXcgu";

/** OpenStack's Redfish emulator with TLS and Basic authentication. Each power change shows up to 11 seconds late. */
export async function startSushyEmulator(uuids: string[]) {
  const directory = scratchDirectory();
  const authority = await certificateAuthority();
  const pair = await authority.issue();
  const { cert, key } = writeKeyPair(directory, "bmc", pair);
  const port = await freePort();
  const settings = {
    AUTH_FILE: join(directory, "users"),
    STATE_DIR: directory,
    FAKE_SYSTEMS: uuids.map((uuid, index) => ({ uuid, name: `system-${index}`, power_state: "Off", nics: [] })),
  };
  const config = join(directory, "sushy.conf");
  const lines = Object.entries(settings).map(([name, value]) => `SUSHY_EMULATOR_${name} = ${JSON.stringify(value)}\n`);
  writeFileSync(config, lines.join(""));
  writeFileSync(settings.AUTH_FILE, `${SUSHY_LOGIN.username}:${PASSWORD_BCRYPT}\n`);

  const listening = ["-i", "127.0.0.1", "-p", String(port), "--ssl-certificate", cert, "--ssl-key", key];
  const child = spawn("sushy-emulator", ["--fake", "--config", config, ...listening], {
    env: { ...process.env, TMPDIR: directory },
    stdio: ["ignore", "ignore", "pipe"],
  });
  let accessLog = "";
  child.stderr.setEncoding("utf8").on("data", (text) => (accessLog += text));
  const closed = once(child, "close");
  const stop = () => (child.kill("SIGKILL"), closed);

  const address = `https://127.0.0.1:${port}`;
  const powerState = async (uuid: string) => {
    const login = Buffer.from(`${SUSHY_LOGIN.username}:${SUSHY_LOGIN.password}`).toString("base64");
    const { body } = await httpRequest(new URL(`/redfish/v1/Systems/${uuid}`, address), {
      method: "GET",
      headers: { Authorization: `Basic ${login}` },
      tls: { ca: authority.cert },
      signal: AbortSignal.timeout(20_000),
    });
    return (JSON.parse(body) as { PowerState: string }).PowerState;
  };
  await eventually(() => powerState(uuids[0]), { timeoutMs: 50_000, intervalMs: 200 }).catch(async (cause) => {
    await stop();
    throw new Error(`sushy-emulator does not answer:\n${accessLog}`, { cause });
  });
  return {
    address,
    ca: authority.cert,
    fingerprint: new X509Certificate(pair.cert).fingerprint256,
    powerState,
    resetsOf: (uuid: string) => accessLog.split(`POST /redfish/v1/Systems/${uuid}/Actions/`).length - 1,
    stop,
  };
}
