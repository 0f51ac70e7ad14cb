import { describe, expect, it } from "@jest/globals";
import redfish from "../../../../../src/drivers/built-in/redfish/index.js";
import { openPool } from "../../../../support/bare-metal.js";
import { certificateAuthority } from "../../../../support/certificates.js";
import {
  RESET,
  STAND_IN_LOGIN,
  startRedfishStandIn,
  SYSTEM,
  type Answer,
} from "../../../../support/redfish-stand-in.js";

// Ids and error texts are those that users of these BMCs have reported.

const LOGIN = "POST /redfish/v1/Logins";
const SESSION = { authentication: "session" };

const error = (details: object, code = "Base.1.5.GeneralError") => ({
  error: { code, message: "See @Message.ExtendedInfo for more information.", "@Message.ExtendedInfo": details },
});

async function setUp(options: object = {}, host: object = {}) {
  const bmc = await startRedfishStandIn();
  const pool = await openPool(redfish, { ...STAND_IN_LOGIN, ...options }, [
    { name: "a", address: bmc.address, ...host },
  ]);
  return { bmc, pool };
}

describe("a BMC that is not ready for a reset", () => {
  const NOT_READY: [string, Answer, string][] = [
    [
      "iLO 4",
      [400, error([{ MessageID: "iLO.0.10.InvalidOperationForSystemState", MessageArgs: ["Power is off"] }])],
      "400: iLO.0.10.InvalidOperationForSystemState: Power is off",
    ],
    [
      "iLO 5",
      [400, error([{ MessageId: "iLO.2.15.InvalidOperationForSystemState" }])],
      "400: iLO.2.15.InvalidOperationForSystemState",
    ],
    [
      "iDRAC, which has not caught up",
      [409, error([{ MessageId: "IDRAC.1.6.PSU501", Message: "Server is already powered ON." }])],
      "409: IDRAC.1.6.PSU501: Server is already powered ON.",
    ],
    ["iDRAC 9", [500, error({ MessageId: "IDRAC.2.7.SYS518" })], "500: IDRAC.2.7.SYS518"],
    [
      "iDRAC 10",
      [409, error([], "Base.1.18.ActionParameterValueConflict")],
      "409: Base.1.18.ActionParameterValueConflict",
    ],
  ];

  it.each(NOT_READY)("is asked again, and its power is not cut: %s", async (_, answer) => {
    const { bmc, pool } = await setUp();
    bmc.nextAnswers[`POST ${RESET}`] = [answer];
    await pool.powerOn("a");
    bmc.nextAnswers[`POST ${RESET}`] = [answer];
    await pool.powerOff("a");
    expect(bmc.resets).toEqual(["On", "GracefulShutdown"]);
  });

  it.each(NOT_READY)("is quoted with its message's id if it never is: %s", async (_, answer, quote) => {
    const { bmc, pool } = await setUp({ powerLag: "1ms" });
    bmc.answers[`POST ${RESET}`] = answer;
    const failure = await pool.powerOn("a").catch((thrown) => thrown);
    expect([failure.driverCode, failure.message]).toEqual([undefined, expect.stringContaining(quote)]);
  });

  it("is not asked again after a server error that may have followed the reset", async () => {
    const { bmc, pool } = await setUp({ powerLag: "700ms" });
    bmc.nextAnswers[`POST ${RESET}`] = [[500, error([{ MessageId: "Base.1.5.InternalError" }])]];
    await expect(pool.powerOn("a")).rejects.toThrow("Base.1.5.InternalError");
    expect(bmc.resets).toEqual([]);
  });
});

describe("a graceful shutdown is found", () => {
  it.each([
    ["where Supermicro runs two types together", ["On", "ForceOff", "GracefulShutdownGracefulRestart"], [404]],
    [
      "in the ActionInfo of a BMC whose own list lacks it",
      ["On", "ForceOff"],
      [200, { Parameters: [{ Name: "ResetType", AllowableValues: ["GracefulShutdown"] }] }],
    ],
  ])("%s", async (_, types, info) => {
    const { bmc, pool } = await setUp();
    bmc.system.PowerState = "On";
    bmc.resetAction = { target: RESET, "ResetType@Redfish.AllowableValues": types, "@Redfish.ActionInfo": "/info" };
    bmc.answers["GET /info"] = info as Answer;
    await pool.powerOff("a");
    expect(bmc.resets).toEqual(["GracefulShutdown"]);
  });
});

describe("a session", () => {
  it.each<[string, Answer]>([
    ["a 403", [403]],
    ["iDRAC 8's 401, whose body breaks off", [401, "HTTP/1.1 401 Unauthorized\r\nTransfer-Encoding: chunked\r\n\r\n"]],
  ])("is renewed after %s", async (_, answer) => {
    const { bmc, pool } = await setUp(SESSION);
    await pool.list();
    bmc.sessions.clear();
    bmc.nextAnswers[`GET ${SYSTEM}`] = [answer];
    expect(await pool.list()).toMatchObject([{ state: "stopped" }]);
    expect(bmc.logins).toBe(2);
  });

  it("that lacks a privilege is not left open beside its successor", async () => {
    const { bmc, pool } = await setUp(SESSION);
    bmc.answers[`POST ${RESET}`] = [403, error([{ MessageId: "Base.1.5.InsufficientPrivilege" }])];
    await expect(pool.powerOn("a")).rejects.toThrow("InsufficientPrivilege; check the privileges of operator");
    expect(bmc.sessions.size).toBe(1);
  });

  it.each<[string, Answer]>([
    [
      "iDRAC",
      [503, error([{ MessageId: "IDRAC.2.4.RAC0218", Message: "The maximum number of user sessions is reached." }])],
    ],
    ["a BMC that says so with a 400", [400, error([{ MessageId: "Base.1.4.SessionLimitExceeded" }])]],
  ])("that cannot be spared by %s is not taken for a wrong password", async (_, answer) => {
    const { bmc, pool } = await setUp(SESSION);
    bmc.nextAnswers[LOGIN] = [answer];
    await expect(pool.list()).rejects.toThrow("has no session to spare");
    await pool.powerOn("a");
    expect(bmc.resets).toEqual(["On"]);
  });

  it.each<[string, Answer]>([
    ["only its body names it", [201, { "@odata.id": "/redfish/v1/Logins/0" }, { "X-Auth-Token": "t" }]],
    [
      "its link has the BMC's inner address",
      [201, {}, { "X-Auth-Token": "t", Location: "https://bmc.invalid/redfish/v1/Logins/0" }],
    ],
  ])("is ended when %s", async (_, answer) => {
    const { bmc, pool } = await setUp(SESSION);
    bmc.sessions.add("t");
    bmc.nextAnswers[LOGIN] = [answer];
    await pool.list();
    await pool.close();
    expect(bmc.sessions.size).toBe(0);
  });
});

it("a system is found on a later page, even if that links to itself", async () => {
  const { bmc, pool } = await setUp({}, { systemId: "Node.1" });
  const page = (link: string): Answer => [
    200,
    { Members: [{ "@odata.id": link }], "Members@odata.nextLink": "/redfish/v1/Systems?$skip=1" },
  ];
  bmc.answers["GET /redfish/v1/Systems"] = page("/redfish/v1/Systems/Node.0");
  bmc.answers["GET /redfish/v1/Systems?$skip=1"] = page(SYSTEM);
  expect(await pool.list()).toMatchObject([{ state: "stopped" }]);
});

it("a power state is read in any case of letters", async () => {
  const { bmc, pool } = await setUp();
  bmc.system.PowerState = "ON";
  expect(await pool.list()).toMatchObject([{ state: "running" }]);
});

it("a BMC with only TLS 1.0 needs tls.legacy, and its certificate is still checked", async () => {
  const authority = await certificateAuthority();
  const old = { minVersion: "TLSv1", maxVersion: "TLSv1", ciphers: "DEFAULT@SECLEVEL=0" } as const;
  const { address } = await startRedfishStandIn({ ...(await authority.issue()), ...old });
  const list = async (tls: object) =>
    (await openPool(redfish, { ...STAND_IN_LOGIN, tls }, [{ name: "a", address }])).list();
  await expect(list({ ca: authority.cert })).rejects.toThrow("set tls.legacy");
  await expect(list({ legacy: true })).rejects.toThrow("trust the BMC with tls.ca");
  expect(await list({ ca: authority.cert, legacy: true })).toMatchObject([{ state: "stopped" }]);
});
