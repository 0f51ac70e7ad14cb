import { spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll } from "@jest/globals";
import { runProgram } from "../../src/drivers/kit/run-program.js";
import { formatAddress } from "../../src/support/format-address.js";
import { eventually } from "./eventually.js";
import { scratchDirectory } from "./scratch.js";

/** Both would be options, and the password a command too, to anything that did not keep them as text. */
export const IPMI_LOGIN = { username: "-Iopen", password: "-P;$(id)&x" };

const CHASSIS_HOOK = `#!/bin/sh
cd "$(dirname "$0")"
put() { echo "$1" > next && mv next power; }
if [ "$1" = get ]; then echo "power:$(cat power)"; exit; fi
echo "$2 $3" >> commands
case "$2" in
  power) put "$3" ;;
  shutdown) [ -e ignores-shutdown ] || put 0 ;;
esac
`;

const running = new Set<() => Promise<unknown>>();

afterAll(() => Promise.all([...running].map((stop) => stop())));

async function freeUdpPort(host: string) {
  const socket = createSocket(host.includes(":") ? "udp6" : "udp4");
  await once(socket.bind(0, host), "listening");
  const { port } = socket.address();
  await once(socket.close(), "close");
  return port;
}

/** OpenIPMI's BMC simulator on loopback. Its chassis is a file, and starts off. */
export async function startIpmiSim({ host = "127.0.0.1", ignoresShutdown = false, kgKey = "" } = {}) {
  const directory = scratchDirectory();
  const file = (name: string) => join(directory, name);
  const port = await freeUdpPort(host);
  const { username, password } = IPMI_LOGIN;
  writeFileSync(file("power"), "0\n");
  writeFileSync(file("commands"), "");
  if (ignoresShutdown) writeFileSync(file("ignores-shutdown"), "");
  writeFileSync(file("hook"), CHASSIS_HOOK, { mode: 0o755 });
  writeFileSync(file("emu"), "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 1 1 0 0x80 1 1\nmc_enable 0x20\n");
  const settings = [
    'name "bmc"',
    "set_working_mc 0x20",
    "startlan 1",
    `addr ${host} ${port}`,
    "priv_limit operator",
    "allowed_auths_operator md5",
    `guid ${"5a".repeat(16)}`,
    ...(kgKey ? [`bmc_key "${kgKey}"`] : []),
    "endlan",
    `chassis_control "${file("hook")}"`,
    `user 2 true "${username}" "${password}" operator 30 md5`,
  ];
  writeFileSync(file("lan.conf"), `${settings.join("\n")}\n`);

  const child = spawn("ipmi_sim", ["-c", file("lan.conf"), "-f", file("emu"), "-s", directory, "-n"], {
    stdio: "ignore",
  });
  const closed = once(child, "close");
  running.add(() => (child.kill("SIGKILL"), closed));
  await eventually(async () => {
    const args = `-I lanplus -H ${host} -p ${port} -C 3 -N 1 -R 1 -L OPERATOR -U ${username} -E ${kgKey && "-K "}chassis power status`;
    const options = { env: { IPMITOOL_PASSWORD: password, IPMI_KGKEY: kgKey }, signal: AbortSignal.timeout(20_000) };
    const { exitCode, stderr } = await runProgram("ipmitool", args.split(" "), options);
    if (exitCode !== 0) throw new Error(`ipmi_sim does not answer: ${stderr}`);
  });
  return {
    address: formatAddress({ host, port }),
    isOn: () => readFileSync(file("power"), "utf8").trim() === "1",
    /** What reached the chassis, such as "power 1" and "shutdown 1". */
    commands: () => readFileSync(file("commands"), "utf8").split("\n").slice(0, -1),
  };
}
