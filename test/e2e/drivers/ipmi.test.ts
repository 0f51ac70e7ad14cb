import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { delimiter, join } from "node:path";
import { afterEach, describe, expect, it, jest } from "@jest/globals";
import ipmi from "../../../src/drivers/built-in/ipmi/index.js";
import { testDriver } from "../../../src/testing/index.js";
import { openPool } from "../../support/bare-metal.js";
import { eventually } from "../../support/eventually.js";
import { IPMI_LOGIN, startIpmiSim } from "../../support/ipmi-sim.js";
import { startKubellows } from "../../support/kubellows-process.js";
import { findProgram, havePrograms } from "../../support/programs.js";
import { scratchDirectory } from "../../support/scratch.js";

const options = { ...IPMI_LOGIN, cipherSuite: 3, commandInterval: "50ms" };
const hasIpv6 = Object.values(networkInterfaces()).some((all) => all?.some(({ address }) => address === "::1"));

(havePrograms("ipmi_sim", "ipmitool") ? describe : describe.skip)("the ipmi driver against ipmi_sim", () => {
  afterEach(() => void jest.restoreAllMocks());

  it("passes the conformance kit, with one command for each change", async () => {
    const [a, b] = await Promise.all([startIpmiSim(), startIpmiSim()]);
    const hosts = [
      { name: "a", address: a.address },
      { name: "b", address: b.address },
    ];
    const report = await testDriver({ driver: ipmi, options, machine: { hosts }, host: "b", strict: true });
    expect(report.checks.filter(({ outcome }) => outcome !== "passed")).toEqual([]);
    expect([a.commands(), b.commands()]).toEqual([[], ["power 1", "shutdown 1"]]);
  });

  it("cuts the power of a host that ignores the soft off", async () => {
    const bmc = await startIpmiSim({ ignoresShutdown: true });
    const pool = await openPool(ipmi, { ...options, shutdownTimeout: "300ms" }, [{ name: "a", address: bmc.address }]);
    await pool.powerOn("a");
    await pool.powerOff("a");
    expect(bmc.commands()).toEqual(["power 1", "shutdown 1", "power 0"]);
  });

  it("reads a BMC that ignores the question about its cipher suites, with none configured", async () => {
    const pool = await openPool(ipmi, IPMI_LOGIN, [{ name: "a", address: (await startIpmiSim()).address }]);
    expect(await pool.list()).toEqual([{ name: "a", state: "stopped" }]);
  });

  (hasIpv6 ? it : it.skip)("reaches a BMC over IPv6", async () => {
    const { address } = await startIpmiSim({ host: "::1" });
    const pool = await openPool(ipmi, options, [{ name: "a", address }]);
    expect(await pool.list()).toEqual([{ name: "a", state: "stopped" }]);
  });

  it("keeps the password off the command line, and ignores one that it inherits", async () => {
    const { address } = await startIpmiSim();
    const directory = scratchDirectory();
    const recorder = `#!/bin/sh\necho "$@" > "$0.args"\nexec ${findProgram("ipmitool")} "$@"\n`;
    writeFileSync(join(directory, "ipmitool"), recorder, { mode: 0o755 });
    const PATH = directory + delimiter + process.env.PATH;
    jest.replaceProperty(process, "env", { ...process.env, PATH, IPMITOOL_PASSWORD: "inherited" });
    const pool = await openPool(ipmi, options, [{ name: "a", address }]);
    expect(await pool.list()).toEqual([{ name: "a", state: "stopped" }]);
    const args = readFileSync(join(directory, "ipmitool.args"), "utf8");
    expect(args).toContain(" -E ");
    expect(args).not.toContain(IPMI_LOGIN.password);
  });

  it.each([
    [{ password: "mistaken" }, /refused the login of -Iopen; check the username and the password$/],
    [{ username: "nobody" }, /refused the login of nobody/],
    [{ cipherSuite: 17 }, /does not take the cipher suite; set cipherSuite/],
  ])("names the fault in a host's own %j", async (fault, message) => {
    const bmc = await startIpmiSim();
    const pool = await openPool(ipmi, options, [{ name: "a", address: bmc.address, ...fault }]);
    await expect(pool.list()).rejects.toThrow(message);
    await expect(pool.powerOn("a")).rejects.toMatchObject({ driverCode: "rejected" });
    expect(bmc.commands()).toEqual([]);
  });

  it("logs in with a Kg key as text or in hex, and names the key when it is missing", async () => {
    const kgKey = "sixteen-byte-key";
    const { address } = await startIpmiSim({ kgKey });
    const list = async (host: object) => (await openPool(ipmi, options, [{ name: "a", address, ...host }])).list();
    expect(await list({ kgKey })).toEqual([{ name: "a", state: "stopped" }]);
    expect(await list({ kgKeyHex: `0x${Buffer.from(kgKey).toString("hex")}` })).toEqual([
      { name: "a", state: "stopped" },
    ]);
    await expect(list({})).rejects.toThrow("check its Kg key");
  });

  it("lists a silent BMC as unknown beside one that answers", async () => {
    const silent = createSocket("udp4").unref();
    await once(silent.bind(0, "127.0.0.1"), "listening");
    const hosts = [
      { name: "a", address: (await startIpmiSim()).address },
      { name: "b", address: `127.0.0.1:${silent.address().port}` },
    ];
    const pool = await openPool(ipmi, { ...options, hostTimeout: "50s" }, hosts);
    expect(await pool.list()).toMatchObject([
      { state: "stopped" },
      { state: "unknown", error: { message: expect.stringContaining("does not answer") } },
    ]);
    silent.close();
  });

  it("scales a pool up and down through serve", async () => {
    const bmcs = await Promise.all([startIpmiSim(), startIpmiSim(), startIpmiSim()]);
    const hosts = bmcs.map(({ address }, index) => ({ name: `metal-${index}`, address, disabled: index === 0 }));
    const { client, output, stop } = await startKubellows(
      {
        drivers: { rack: { use: "ipmi", pollInterval: "1s", options: { ...options, password: { env: "BMC" } } } },
        groups: [
          {
            id: "metal",
            driver: "rack",
            maxSize: 3,
            machine: { hosts },
            template: { capacity: { cpu: 8, memory: "32Gi" } },
          },
        ],
      },
      { env: { BMC: IPMI_LOGIN.password } },
    );
    await eventually(async () => expect(await client.targetSize("metal")).toBe(0));

    await client.increaseSize("metal", 2);
    const [first] = await eventually(async () => {
      const instances = await client.instances("metal");
      expect(instances.map(({ status }) => status.instanceState)).toEqual(["instanceRunning", "instanceRunning"]);
      return instances;
    });
    expect(bmcs.map(({ isOn }) => isOn())).toEqual([false, true, true]);

    await client.deleteNodes("metal", [{ providerID: first.id }]);
    await eventually(async () => expect(await client.instances("metal")).toHaveLength(1));
    expect(await client.targetSize("metal")).toBe(1);
    expect(bmcs.map(({ commands }) => commands().join()).sort()).toEqual(["", "power 1", "power 1,shutdown 1"]);
    expect(await stop()).toBe(0);
    expect(output.stderr).not.toContain(IPMI_LOGIN.password);
  }, 120_000);
});
