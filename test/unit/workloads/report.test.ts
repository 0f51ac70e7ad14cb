import { describe, expect, it } from "@jest/globals";
import { cluster } from "./cluster.js";
import { crashing, pod, running } from "./pods.js";

const named = (name: string, container: Parameters<typeof pod>[0] = running()) =>
  pod(container, { metadata: { name } });

/** A group whose first report has just gone out. */
async function reported() {
  const world = cluster();
  world.aggregator.assignNodes("workers", ["node-1"]);
  world.put(named("api-1"));
  await world.clock.advance(50);
  expect(world.mirror.ofGroup("workers").pods.total).toBe(1);
  return world;
}

describe("reports to a mirror", () => {
  it("hold back counts until a pause has ended", async () => {
    const { put, clock, mirror } = await reported();
    put(named("api-2"));
    await clock.advance(499);
    expect(mirror.ofGroup("workers").pods.total).toBe(1);
    await clock.advance(1);
    expect([mirror.ofGroup("workers").pods.total, mirror.ofNode("node-1").pods.total]).toEqual([2, 2]);
  });

  it("bring a new failure at once, and then pause again while it lasts", async () => {
    const { put, clock, mirror } = await reported();
    put(named("api-2", crashing()));
    await clock.advance(50);
    const { problems } = mirror.ofGroup("workers");
    expect(problems).toMatchObject([{ class: "CrashLoop" }]);
    put(named("api-3"));
    await clock.advance(50);
    expect(mirror.ofGroup("workers").pods.total).toBe(2);
    await clock.advance(450);
    expect(mirror.ofGroup("workers").pods.total).toBe(3);
    expect(mirror.ofGroup("workers").problems).toBe(problems);
  });

  it("bring a change of health at once", async () => {
    const { aggregator, clock, mirror } = await reported();
    const stale = { state: "stale", message: "no word" } as const;
    aggregator.setHealth(stale, { state: "fresh" });
    await clock.advance(50);
    expect(mirror.health).toEqual({ pods: stale, budgets: { state: "fresh" } });
  });
});
