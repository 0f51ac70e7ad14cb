import { credentials, status } from "@grpc/grpc-js";
import { afterEach, expect, jest, test } from "@jest/globals";
import { StatusClient } from "../../../src/generated/kubellows/v1/status.js";
import { getReply } from "../../../src/rpc/status-replies.js";
import { systemClock } from "../../../src/support/clock.js";
import { eventually } from "../../support/eventually.js";
import { serveStatus } from "../../support/status-server.js";
import { blocker, failedMember, member, problem, statusWorld } from "../../support/status-world.js";

let client: StatusClient;
afterEach(() => client.close());

async function setUp() {
  const world = statusWorld(systemClock);
  world.groups.set("workers", [member("a", { trouble: "slow" }), failedMember("b")], {
    unmatched: [{ name: "stray", state: "running", reason: "no Node" }],
  });
  world.groups.set("gpu", [], { notLoaded: "not listed yet" });
  client = new StatusClient(await serveStatus(world.model), credentials.createInsecure());
  const get = (group: string) =>
    new Promise((resolve, reject) => client.get({ group }, (error, reply) => (error ? reject(error) : resolve(reply))));
  const watch = (group: string) => client.watch({ group })[Symbol.asyncIterator]();
  return { ...world, get, watch };
}

test("Get carries every field that /api/status has", async () => {
  const { workloads, model, get } = await setUp();
  const requested = { cpu: 0.25, memory: 2 ** 40, gpu: 1 };
  workloads.set("workers", { requested, problems: [problem()], blockers: [blocker()] }, "a");
  workloads.setUnscheduled([problem({ class: "Unschedulable" })]);
  expect(await get("")).toEqual(model.status());
  expect(await get("gpu")).toMatchObject({ groups: [{ id: "gpu" }] });
});

test("an unknown group is NOT_FOUND, with the names of those that there are", async () => {
  const { get, watch } = await setUp();
  const error = { code: status.NOT_FOUND, details: "there is no group nope; the groups are: workers, gpu" };
  await expect(get("nope")).rejects.toMatchObject(error);
  await expect(watch("nope").next()).rejects.toMatchObject(error);
});

test("Watch sends the state and then changes, and ends as UNAVAILABLE when the server stops", async () => {
  const { groups, model, watch } = await setUp();
  const updates = watch("");
  expect((await updates.next()).value).toMatchObject({ groups: [{}, {}], unscheduled: { problems: [] } });
  groups.remove("gpu");
  expect((await updates.next()).value).toEqual({ groups: [], removedGroups: ["gpu"] });
  model.stop();
  await expect(updates.next()).rejects.toMatchObject({ code: status.UNAVAILABLE });
});

test("a cancelled Watch lets go of the model", async () => {
  const { model } = await setUp();
  const unsubscribe = jest.fn();
  jest.spyOn(model, "subscribe").mockReturnValue(unsubscribe);
  const call = client.watch({ group: "" }).on("error", () => {});
  call.once("data", () => call.cancel());
  await eventually(() => expect(unsubscribe).toHaveBeenCalled());
});

test("thousands of waiting workloads arrive whole and in order, and other work goes on while they are encoded", async () => {
  const { workloads, model, get, watch } = await setUp();
  const waiting = (name: string) =>
    problem({ class: "Unschedulable", workload: { kind: "Job", namespace: "ml", name } });
  workloads.setUnscheduled(Array.from({ length: 2001 }, (_, at) => waiting(`job-${at}`)));
  const order: string[] = [];
  const reply = getReply(model.status()).then(() => order.push("reply"));
  setImmediate(() => order.push("other work"));
  await reply;
  expect(order).toEqual(["other work", "reply"]);
  expect(await get("")).toEqual(model.status());
  const updates = watch("");
  expect((await updates.next()).value.unscheduled.problems).toEqual(model.unscheduled());
  await updates.return?.();
});
