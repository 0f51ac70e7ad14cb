import { describe, expect, it } from "@jest/globals";
import redfish from "../../../../../src/drivers/built-in/redfish/index.js";
import { testDriver } from "../../../../../src/testing/index.js";
import { openPool } from "../../../../support/bare-metal.js";
import { RESET, STAND_IN_LOGIN, startRedfishStandIn, SYSTEM } from "../../../../support/redfish-stand-in.js";

const SESSION = { authentication: "session" };

async function setUp(options: object = {}, host: object = {}) {
  const bmc = await startRedfishStandIn();
  const pool = await openPool(redfish, { ...STAND_IN_LOGIN, ...options }, [
    { name: "a", address: bmc.address, ...host },
  ]);
  return { bmc, pool };
}

describe("redfish sessions", () => {
  it("pass the conformance kit with one login, and leave none open", async () => {
    const bmc = await startRedfishStandIn();
    const machine = { hosts: [{ name: "a", address: bmc.address, ...STAND_IN_LOGIN }] };
    await testDriver({ driver: redfish, options: SESSION, machine, host: "a", strict: true });
    expect([bmc.resets, bmc.logins, bmc.sessions.size]).toEqual([["On", "GracefulShutdown"], 1, 0]);
  });

  it("are renewed once when they have expired", async () => {
    const { bmc, pool } = await setUp(SESSION);
    await pool.list();
    bmc.sessions.clear();
    await Promise.all([pool.list(), pool.powerOn("a"), pool.list()]);
    expect([bmc.logins, bmc.resets]).toEqual([2, ["On"]]);
  });

  it("are not asked for again with a password that was refused", async () => {
    const { bmc, pool } = await setUp(SESSION, { password: "mistaken" });
    await expect(pool.list()).rejects.toThrow("refused the session login of operator");
    await expect(pool.list()).rejects.toThrow("refused the session login of operator");
    await expect(pool.powerOn("a")).rejects.toMatchObject({ driverCode: "rejected" });
    expect(bmc.logins).toBe(1);
  });

  it("point to Basic authentication on a BMC that has none", async () => {
    const { bmc, pool } = await setUp(SESSION);
    bmc.answers["POST /redfish/v1/Logins"] = [404];
    await expect(pool.list()).rejects.toThrow("set authentication to basic");
  });
});

describe("redfish reset types", () => {
  const allowing = (...types: string[]) => ({ target: RESET, "ResetType@Redfish.AllowableValues": types });

  it("are read from the action", async () => {
    const { bmc, pool } = await setUp();
    bmc.resetAction = allowing("ForceOn", "ForceOff", "PushPowerButton");
    await pool.powerOn("a");
    await pool.powerOff("a");
    expect(bmc.resets).toEqual(["ForceOn", "PushPowerButton"]);
  });

  it("are read from ActionInfo", async () => {
    const { bmc, pool } = await setUp({ shutdownTimeout: "1ms" });
    bmc.resetAction = { target: RESET, "@Redfish.ActionInfo": "/info" };
    bmc.answers["GET /info"] = [200, { Parameters: [{ Name: "ResetType", AllowableValues: ["ForceOn", "ForceOff"] }] }];
    await pool.powerOn("a");
    await pool.powerOff("a");
    expect(bmc.resets).toEqual(["ForceOn", "ForceOff"]);
  });

  it("never include a toggle or a restart for a power-on", async () => {
    const { bmc, pool } = await setUp();
    bmc.resetAction = allowing("PushPowerButton", "ForceRestart");
    await expect(pool.powerOn("a")).rejects.toMatchObject({
      driverCode: "rejected",
      message: "a: the system does not allow On or ForceOn, only PushPowerButton, ForceRestart",
    });
    expect(bmc.resets).toEqual([]);
  });

  it.each([
    [403, "rejected"],
    [429, "unavailable"],
    [503, "unavailable"],
    [409, undefined],
    [500, undefined],
  ])("that get HTTP %i fail with the code %s and the BMC's reason", async (status, driverCode) => {
    const { bmc, pool } = await setUp({ powerLag: "1ms" });
    bmc.answers[`POST ${RESET}`] = [status, { error: { "@Message.ExtendedInfo": [{ Message: "Not\nnow" }] } }];
    const error = await pool.powerOn("a").catch((thrown) => thrown);
    expect([error.driverCode, error.message]).toEqual([driverCode, expect.stringContaining(`${status}: Not now`)]);
  });
});

describe("reading a redfish system", () => {
  it("sends nothing but GET", async () => {
    const { bmc, pool } = await setUp();
    bmc.system = { PowerState: "PoweringOn", UUID: "4C4C4544-0042-3510-8052-B4C04F395931" };
    await pool.list();
    expect(await pool.list()).toEqual([{ name: "a", state: "starting", systemUuid: bmc.system.UUID.toLowerCase() }]);
    expect(bmc.requests).toEqual(["GET /redfish/v1/", "GET /redfish/v1/Systems", `GET ${SYSTEM}`, `GET ${SYSTEM}`]);
  });

  it("leaves out a UUID that was never set", async () => {
    const { bmc, pool } = await setUp();
    bmc.system.UUID = "00000000-0000-0000-0000-000000000000";
    expect(await pool.list()).toEqual([{ name: "a", state: "stopped" }]);
  });

  it("does not take a power state that it does not know for off", async () => {
    const { bmc, pool } = await setUp();
    bmc.system.PowerState = "Unknown";
    await expect(pool.list()).rejects.toThrow("has the PowerState Unknown");
  });

  it("keeps a systemId out of the URL", async () => {
    const { bmc, pool } = await setUp({}, { systemId: "../Managers?x" });
    await expect(pool.list()).rejects.toThrow("has no system ../Managers?x; set systemId to one of Node.1");
    expect(bmc.requests).toEqual(["GET /redfish/v1/", "GET /redfish/v1/Systems"]);
  });

  it("says when neither the host nor the options have a password", async () => {
    const { pool } = await setUp({ password: undefined });
    await expect(pool.list()).rejects.toThrow("no password is set; give one on the host or in the driver's options");
  });

  it("follows a redirect within the BMC", async () => {
    const { bmc, pool } = await setUp();
    bmc.answers["GET /redfish/v1/Systems"] = [308, {}, { Location: "Systems/" }];
    bmc.answers["GET /redfish/v1/Systems/"] = [200, { Members: [{ "@odata.id": bmc.address + SYSTEM }] }];
    expect(await pool.list()).toMatchObject([{ state: "stopped" }]);
  });

  it.each(["member", "redirect", "login", "action"])("follows no %s link to another origin", async (where) => {
    const { bmc, pool } = await setUp(SESSION);
    const other = await startRedfishStandIn();
    const link = { "@odata.id": other.address.replace("http:", "") + SYSTEM };
    if (where === "member") bmc.answers["GET /redfish/v1/Systems"] = [200, { Members: [link] }];
    if (where === "redirect") bmc.answers[`GET ${SYSTEM}`] = [307, {}, { Location: other.address + SYSTEM }];
    if (where === "login") bmc.answers["GET /redfish/v1/"] = [200, { Links: { Sessions: link } }];
    if (where === "action") bmc.resetAction = { target: other.address + RESET };
    await expect(pool.powerOn("a")).rejects.toThrow(`links to ${other.address}, where its credentials are not sent`);
    expect(other.requests).toEqual([]);
  });
});
