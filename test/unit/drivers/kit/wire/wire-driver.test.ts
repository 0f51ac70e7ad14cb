import { describe, expect, test } from "@jest/globals";
import { z } from "zod";
import { driverFor as execDriver } from "../../../../../src/drivers/built-in/exec/index.js";
import { driverFor as webhookDriver } from "../../../../../src/drivers/built-in/webhook/index.js";
import { driverCodeOf } from "../../../../../src/drivers/driver-error.js";
import type { Answer } from "../../../../../src/drivers/kit/wire/read-answer.js";
import { wireDriver } from "../../../../../src/drivers/kit/wire/wire-driver.js";
import { callContext, openWith } from "../../../../support/wire-server.js";

const failure = { summary: "it exited with 1" };
const answering = (answer: Answer, kind?: string) =>
  openWith((options) => wireDriver(options, z.unknown(), () => async () => answer), { kind });
const create = async (answer: Answer) => (await answering(answer)).create({ name: "a" }, callContext());

describe("a listing", () => {
  test.each([
    ["", /the answer is empty/],
    ['Logging in...\n{"machines":[]}', /not one JSON object/],
    ['{"machines":[]}\n{"machines":[]}', /not one JSON object/],
    ["[]", /not one JSON object/],
    ["{}", /machines: /],
    ['{"machines":null}', /machines: /],
    ['{"machines":[{"name":"a","state":"up"}]}', /machines\[0\]\.state: /],
    ['{"machines":[],"error":{"message":"denied"}}', /denied/],
  ])("of %j has failed", async (text, message) => {
    await expect((await answering({ text })).list(callContext())).rejects.toThrow(message);
  });

  test("may have a byte order mark, nulls and unknown fields", async () => {
    const text = '\uFEFF{"machines":[{"name":"a","state":"running","id":null,"zone":1}],"error":null,"more":1}';
    expect(await (await answering({ text })).list(callContext())).toEqual([{ name: "a", state: "running" }]);
  });

  test("of a scaling group carries its error", async () => {
    const listing = { desiredSize: 2, machines: [], error: { code: "out-of-capacity", message: "sold out" } };
    const backend = await answering({ text: JSON.stringify(listing) }, "scaling-group");
    expect(await backend.list(callContext())).toEqual(listing);
  });
});

describe("what came after the first release", () => {
  async function recording(options: object) {
    const sent: object[] = [];
    const transport = async (request: object) => (sent.push(request), { text: "" });
    const backend = await openWith((given) => wireDriver(given, z.unknown(), () => transport), options);
    return { sent, backend };
  }

  test.each(["machines", "scaling-group"])("a %s driver has restart only if its options say so", async (kind) => {
    expect((await recording({ kind })).backend).not.toHaveProperty("restart");
    const { sent, backend } = await recording({ kind, restart: true });
    await backend.restart?.({ name: "a", id: "7" }, callContext());
    expect(sent).toMatchObject([{ operation: "restart", kind, machine: { name: "a", id: "7" } }]);
  });

  test("a create carries its address, and a listing gives it back", async () => {
    const address = { ip: "192.0.2.7", prefixLength: 24, nameservers: [] };
    const { sent, backend } = await recording({});
    await backend.create({ name: "a", address }, callContext());
    expect(sent).toMatchObject([{ operation: "create", address }]);
    const machines = [{ name: "a", state: "running", addresses: [address.ip] }];
    expect(await (await answering({ text: JSON.stringify({ machines }) })).list(callContext())).toEqual(machines);
  });

  test.each([
    [execDriver, { command: ["x"] }],
    [webhookDriver, { url: "https://example.com" }],
  ])("restart is refused for a pool", async (driverFor, given) => {
    const options = { ...given, kind: "pool", restart: true };
    expect(await driverFor(options).optionsSchema?.["~standard"].validate(options)).toMatchObject({
      issues: [{ path: ["restart"], message: expect.stringContaining("powerOff and powerOn") }],
    });
  });
});

describe("a create", () => {
  test.each([
    ["", undefined],
    ["Creating a... done", undefined],
    ['{"id":"7"}', "7"],
  ])("that succeeds with %j has the id %s", async (text, id) => {
    expect(await create({ text })).toEqual({ id });
  });

  test.each([
    [{ text: '{"error":{"code":"out-of-capacity","message":"full"}}', failure }, "out-of-capacity", "full"],
    [{ text: 'noise\n{"error":{"code":"conflict"}}\n', failure }, "conflict", "it exited with 1"],
    [{ text: '{"error":{"code":"rejected","message":"no"}}' }, "rejected", "no"],
    [{ text: '{"error":{"code":"Quota","message":"full"}}', failure }, undefined, "it exited with 1: Quota: full"],
    [{ text: '{"error":"oops"}', failure }, undefined, "oops"],
    [{ text: '{"error":{"code":403}}', failure }, undefined, "error.code: "],
    [{ text: "junk", failure }, undefined, "it exited with 1"],
    [{ text: '{"id":7}' }, undefined, "malformed answer to create: id: "],
  ])("that answers %j fails with the code %s", async (answer, code, message) => {
    const error = await create(answer).catch((thrown: unknown) => thrown);
    expect([driverCodeOf(error), (error as Error).message]).toEqual([code, expect.stringContaining(message)]);
  });

  test("that is unavailable says how long to wait", async () => {
    const text = '{"error":{"code":"unavailable","retryAfterMs":1500}}';
    await expect(create({ text, failure })).rejects.toMatchObject({ driverCode: "unavailable", retryAfterMs: 1500 });
  });
});
