import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, describe, expect, it } from "@jest/globals";
import redfish from "../../../src/drivers/built-in/redfish/index.js";
import { testDriver } from "../../../src/testing/index.js";
import { openPool } from "../../support/bare-metal.js";
import { eventually } from "../../support/eventually.js";
import { havePrograms } from "../../support/programs.js";
import { startSushyEmulator, SUSHY_LOGIN } from "../../support/sushy-emulator.js";

(havePrograms("sushy-emulator") ? describe : describe.skip)("the redfish driver against sushy-tools", () => {
  const [idle, tested, cancelled] = [randomUUID(), randomUUID(), randomUUID()];
  let bmc: Awaited<ReturnType<typeof startSushyEmulator>>;
  const options = (changes: object = {}) => ({ ...SUSHY_LOGIN, tls: { ca: bmc.ca }, ...changes });
  const host = (name: string, systemId?: string) => ({ name, address: bmc.address, systemId });
  const list = async (changes: object) => (await openPool(redfish, options(changes), [host("a", idle)])).list();

  beforeAll(async () => void (bmc = await startSushyEmulator([idle, tested, cancelled])));
  afterAll(() => bmc?.stop());

  it("finds a system by its id or its path, and gives its UUID", async () => {
    const byPath = { name: "b", address: `${bmc.address}/redfish/v1/Systems/${tested}` };
    const pool = await openPool(redfish, options(), [host("a", idle), byPath]);
    expect(await pool.list()).toEqual([
      { name: "a", state: "stopped", systemUuid: idle },
      { name: "b", state: "stopped", systemUuid: tested },
    ]);
  });

  it("does not guess among several systems", async () => {
    const pool = await openPool(redfish, options(), [host("a")]);
    await expect(pool.list()).rejects.toThrow(new RegExp(`has several systems; set systemId to one of .*${idle}`));
  });

  it("verifies the certificate unless it is told not to", async () => {
    await expect(list({ tls: undefined })).rejects.toThrow(/certificate.*trust the BMC with tls.ca or tls.fingerprint/);
    await expect(list({ tls: { fingerprint: "ab".repeat(32) } })).rejects.toThrow(`fingerprint ${bmc.fingerprint}`);
    expect(await list({ tls: { fingerprint: bmc.fingerprint } })).toMatchObject([{ state: "stopped" }]);
    expect(await list({ tls: { insecure: true } })).toMatchObject([{ state: "stopped" }]);
  });

  it("says that the password is wrong", async () => {
    await expect(list({ password: "mistaken" })).rejects.toThrow(
      `no host can be read: a: the BMC at ${bmc.address} refused the basic login of operator; check the username`,
    );
  });

  it.concurrent(
    "passes the conformance kit",
    async () => {
      const machine = { hosts: [host("idle", idle), host("tested", tested)] };
      const report = await testDriver({ driver: redfish, options: options(), machine, host: "tested", strict: true });
      expect(report.checks.filter(({ outcome }) => outcome !== "passed")).toEqual([]);
      await eventually(() => expect(bmc.resetsOf(tested)).toBe(2));
    },
    150_000,
  );

  it.concurrent(
    "leaves a host off when the power-off follows a power-on that has not shown yet",
    async () => {
      const pool = await openPool(redfish, options(), [host("a", cancelled)]);
      const abort = new AbortController();
      const poweringOn = pool.powerOn("a", abort.signal).catch(() => {});
      await eventually(() => expect(bmc.resetsOf(cancelled)).toBe(1));
      abort.abort();
      await poweringOn;
      await pool.powerOff("a");
      expect(await bmc.powerState(cancelled)).toBe("Off");
      await eventually(() => expect(bmc.resetsOf(cancelled)).toBe(2));
    },
    150_000,
  );
});
