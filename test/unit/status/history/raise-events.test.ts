import { expect, test } from "@jest/globals";
import type { KubeRequest } from "../../../../src/cluster/api/client.js";
import { raiseEvents } from "../../../../src/status/history/raise-events.js";
import { Redactor } from "../../../../src/support/redactor.js";
import { FakeClock } from "../../../support/fake-clock.js";
import { statusWorld } from "../../../support/status-world.js";

const NODE = { name: "node-a", uid: "uid-a" };

function start(failure?: Error) {
  const world = statusWorld(new FakeClock());
  const posts: KubeRequest[] = [];
  async function request<T>(call: KubeRequest) {
    if (call.method === "GET") return { items: [{ metadata: { uid: "uid-group" } }] } as T;
    posts.push(call);
    if (failure) throw failure;
    return {} as T;
  }
  const settings = { clusterName: "prod", namespace: "ops", statusResources: true, redactor: new Redactor() };
  raiseEvents({ ...world, ...settings, client: { request } });
  return { ...world, posts };
}

test("scaling is an Event on the NodeGroup, and a step of a retirement is one on the Node", async () => {
  const { groups, clock, posts } = start();
  groups.announce("workers", "Scaled", { reason: "Schedule", message: "to 3", size: { from: 1, to: 3 } });
  groups.announce("workers", "MemberJoined", { node: NODE });
  groups.announce("workers", "MemberRetiring", { node: NODE, step: "Draining" });
  groups.announce("workers", "RetirementCancelled", { node: NODE });
  await clock.advance(1000);
  const onNode = { path: "/api/v1/namespaces/default/events" };
  expect(posts).toMatchObject([
    {
      path: "/api/v1/namespaces/ops/events",
      body: { reason: "ScaledUp", message: "Schedule: to 3", involvedObject: { kind: "NodeGroup", uid: "uid-group" } },
    },
    { ...onNode, body: { type: "Normal", reason: "RetirementDraining", involvedObject: { kind: "Node", ...NODE } } },
    { ...onNode, body: { type: "Warning", reason: "RetirementCancelled" } },
  ]);
});

test("a flood goes out at five a second, loses its oldest, and its failures are logged once", async () => {
  const { groups, clock, posts, lines } = start(new Error("forbidden"));
  for (let to = 1; to <= 5000; to++) groups.announce("workers", "Scaled", { message: `${to}`, size: { from: 0, to } });
  await clock.advance(9999);
  expect(posts).toHaveLength(50);
  await clock.advance(600_000);
  expect(posts).toHaveLength(301);
  expect(posts.at(-1)).toMatchObject({ body: { message: ": 5000" } });
  expect(lines).toMatchObject([{ error: "forbidden" }, { dropped: 4699 }]);
});
