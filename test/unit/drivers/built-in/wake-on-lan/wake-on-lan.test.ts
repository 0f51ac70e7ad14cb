import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { join } from "node:path";
import { afterEach, describe, expect, it } from "@jest/globals";
import wakeOnLan from "../../../../../src/drivers/built-in/wake-on-lan/index.js";
import { answerOf } from "../../../../../src/drivers/built-in/wake-on-lan/knock.js";
import { testDriver } from "../../../../../src/testing/index.js";
import { openPool } from "../../../../support/bare-metal.js";
import { freePort } from "../../../../support/programs.js";
import { scratchDirectory } from "../../../../support/scratch.js";

const MAGIC_PACKET = Buffer.from([...Array(6).fill(0xff), ...Array(16).fill([2, 0, 0, 0, 0xab, 1]).flat()]);
const node = (script: string, ...args: string[]) => [process.execPath, "-e", script, "--", ...args];
const sockets: { close(): unknown }[] = [];

afterEach(() => sockets.splice(0).forEach((socket) => socket.close()));

/** A host on loopback. Its magic packet opens a TCP port, and any byte sent to that port closes it. */
async function sleepingHost({ losesPackets = 0 } = {}) {
  const port = await freePort();
  const server = createServer((socket) => socket.on("error", () => {}).on("data", () => server.close()));
  const wake = () => server.listening || server.listen(port, "127.0.0.1");
  const packets: Buffer[] = [];
  const card = createSocket("udp4").on("message", (packet) => {
    if (packets.push(packet) > losesPackets && packet.equals(MAGIC_PACKET)) wake();
  });
  sockets.push(server, card);
  await once(card.bind(0, "127.0.0.1"), "listening");
  const options = {
    broadcast: `127.0.0.1:${card.address().port}`,
    probe: { port, refused: "stopped" },
    powerOff: node(`net.connect(${port}, process.argv[1]).end("off").resume()`, "{{ host.address }}"),
  };
  const host = { name: "a", address: "127.0.0.1", mac: "02-00-00-00-AB-01" };
  const open = (changes: object = {}, own: object = {}) =>
    openPool(wakeOnLan, { ...options, ...changes }, [{ ...host, ...own }]);
  return { options, host, packets, wake, open, isOn: () => server.listening };
}

describe("the wake-on-lan driver", () => {
  it("passes the conformance kit", async () => {
    const { options, host, packets, isOn } = await sleepingHost();
    const neighbour = { name: "b", address: "127.0.0.1", mac: "02:00:00:00:ab:02", probePort: await freePort() };
    const machine = { hosts: [host, neighbour] };
    const report = await testDriver({ driver: wakeOnLan, options, machine, host: "a", strict: true });
    expect(report.checks.filter(({ outcome }) => outcome !== "passed")).toEqual([]);
    expect([packets[0], isOn()]).toEqual([MAGIC_PACKET, false]);
  });

  it("repeats a packet that was lost", async () => {
    const { open, isOn } = await sleepingHost({ losesPackets: 1 });
    await (await open()).powerOn("a");
    expect(isOn()).toBe(true);
  });

  it("sends to a host's own broadcast address", async () => {
    const [near, far] = [await sleepingHost(), await sleepingHost()];
    const pool = await near.open({}, { broadcast: far.options.broadcast, probePort: far.options.probe.port });
    await pool.powerOn("a");
    expect([near.packets, far.isOn()]).toEqual([[], true]);
  });

  it("keeps each argument whole, and gives the password only in the environment", async () => {
    const { open, wake } = await sleepingHost();
    const file = join(scratchDirectory(), "seen.json");
    const script = `fs.writeFileSync(process.argv[1], JSON.stringify([...process.argv.slice(2), process.env.KUBELLOWS_HOST_PASSWORD]))`;
    const powerOff = node(script, file, "{{ host.username }}@{{host.address}}", "a b; $(id) {{ host.mac }} {{ .Go }}");
    const pool = await open({ powerOff, shutdownTimeout: "1ms", username: "power" }, { password: "$& secret" });
    wake();
    await expect(pool.powerOff("a")).rejects.toThrow("still on 1ms after the shutdown");
    const seen = JSON.parse(readFileSync(file, "utf8"));
    expect(seen).toEqual(["power@127.0.0.1", "a b; $(id) 02:00:00:00:ab:01 {{ .Go }}", "$& secret"]);
  });

  it("takes a host that went off as a success, though the command failed", async () => {
    const { open, wake, options, isOn } = await sleepingHost();
    const powerOff = options.powerOff.with(2, `${options.powerOff[2]}; process.exitCode = 255`);
    wake();
    await (await open({ powerOff })).powerOff("a");
    expect(isOn()).toBe(false);
  });

  it("says why the command failed when the host stays on, and runs it again on a retry", async () => {
    const { open, wake } = await sleepingHost();
    const file = join(scratchDirectory(), "runs");
    const script = `fs.appendFileSync(process.argv[1], "x"); console.error("Permission denied"); process.exit(255)`;
    const pool = await open({ powerOff: node(script, file), shutdownTimeout: "1ms" });
    wake();
    await expect(pool.powerOff("a")).rejects.toThrow(/still on .* exited with 255: Permission denied$/);
    await expect(pool.powerOff("a")).rejects.toThrow("Permission denied");
    expect(readFileSync(file, "utf8")).toBe("xx");
  });

  it("runs forceOff when the host stays on", async () => {
    const { open, wake, options, isOn } = await sleepingHost();
    const pool = await open({ powerOff: node("0"), forceOff: options.powerOff, shutdownTimeout: "1ms" });
    wake();
    await pool.powerOff("a");
    expect(isOn()).toBe(false);
  });

  it("names a program that is missing", async () => {
    const { open, wake } = await sleepingHost();
    const pool = await open({ powerOff: ["no-such-program"] });
    wake();
    await expect(pool.powerOff("a")).rejects.toMatchObject({
      driverCode: "rejected",
      message: "a: cannot run no-such-program: it is not installed, or not on PATH",
    });
  });
});

describe("the wake-on-lan probe", () => {
  it("takes a refused connection as a sign of life by default", async () => {
    const { open, options } = await sleepingHost();
    const pool = await open({ probe: { port: options.probe.port } });
    expect(await pool.list()).toEqual([{ name: "a", state: "running" }]);
  });

  it("tells a silent host from a fault on its own side", () => {
    const codes = ["EHOSTUNREACH", "ETIMEDOUT", "ENETUNREACH", "ENOTFOUND", "EAI_AGAIN", "EMFILE", "EPERM"];
    expect(codes.filter((code) => answerOf(code) === "silent")).toEqual(["EHOSTUNREACH", "ETIMEDOUT"]);
  });

  it("believes that a host is off only while the witness answers", async () => {
    const { open, options } = await sleepingHost();
    const witness = createServer((socket) => socket.destroy());
    sockets.push(witness);
    await once(witness.listen(0, "127.0.0.1"), "listening");
    const address = `127.0.0.1:${(witness.address() as AddressInfo).port}`;
    const pool = await open({ probe: { ...options.probe, witness: address } });
    expect(await pool.list()).toEqual([{ name: "a", state: "stopped" }]);
    witness.close();
    await expect(pool.list()).rejects.toThrow(`neither the host nor the witness ${address} answers`);
  });

  it("reads a command's exit code as on, off or cannot tell", async () => {
    const { options, host } = await sleepingHost();
    const hosts = [0, 1, 2].map((code) => ({
      ...host,
      name: `${code}`,
      mac: `02:00:00:00:00:0${code}`,
      probePort: code + 1,
    }));
    const probe = { command: node("process.exit(Number(process.argv[1]))", "{{ host.name }}") };
    expect(await (await openPool(wakeOnLan, { ...options, probe }, hosts)).list()).toMatchObject([
      { state: "running" },
      { state: "stopped" },
      { state: "unknown", error: { message: expect.stringMatching(/cannot tell: .* exited with 2/) } },
    ]);
  });
});
