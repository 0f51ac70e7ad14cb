import { describe, expect, it, jest } from "@jest/globals";
import { matchAhead } from "../../../src/groups/runtime/match-ahead.js";
import { FakeClock } from "../../support/fake-clock.js";
import { drained, refusal, SECOND, startLab } from "./lab/lab.js";

const SIZE = 1000;

describe("a large group, whose work has gaps for RPCs", () => {
  async function largeLab() {
    const lab = await startLab({ linked: true, groups: [{ maxSize: 2 * SIZE }], driver: { concurrency: SIZE } });
    await Promise.all([lab.increase(SIZE), lab.pass(lab.cloud.bootMs + 10 * SECOND)]);
    for (const { machineName, instanceId } of lab.members) {
      lab.cluster.register(machineName!, { providerId: instanceId });
    }
    await lab.pass(10 * SECOND);
    expect(new Set(lab.phases)).toEqual(new Set(["joined"]));
    return lab;
  }

  it("shows a change whole or not at all, and has shown it by the time that it answers", async () => {
    const lab = await largeLab();
    const answered = jest.fn();
    void lab.increase(1).then(answered);
    let gaps = 0;
    for (; answered.mock.calls.length === 0; gaps++) {
      expect(lab.view().targetSize).toBe(SIZE);
      await lab.pass(1);
    }
    expect(gaps).toBeGreaterThan(1);
    expect(lab.view().targetSize).toBe(SIZE + 1);
    expect(lab.groupOf(lab.members.at(-1)!.instanceId)).toBe("workers");
  });

  it.each([
    ["loses the lead", (lab) => (lab.leads = false), refusal("unavailable", /no longer in charge/)],
    ["is paused", (lab) => lab.configure([{ maxSize: 2 * SIZE, paused: true }]), refusal("precondition", /paused/)],
  ])("saves no request if it %s in a gap", async (_, disturb, error) => {
    const lab = await largeLab();
    const refused = expect(lab.delete(drained(lab.members[0]))).rejects.toMatchObject(error);
    await lab.pass(1);
    disturb(lab);
    await Promise.all([refused, lab.pass(10 * SECOND)]);
    expect(lab.stored.get("workers")).not.toContain('"deleting"');
  });
});

describe("a match that was made ahead", () => {
  const members = Array.from({ length: SIZE }, (_, i) => ({ name: `m${i}`, machineName: `m${i}`, requestedAt: 0 }));
  const record = { kind: "machines", members, tombstones: [] };

  it.each([
    ["is used if only Nodes have changed", () => {}, false],
    ["is dropped if the watch has become fresh", (world) => (world.state = "fresh"), true],
    ["is dropped if a group has claimed something", (world) => world.claims++, true],
    ["is dropped after a reload", (world) => (world.config = { id: "workers" }), true],
    ["is dropped if a listing has failed", (world) => (world.listingFault = { message: "no" }), true],
  ])("%s", async (_, change, findsNode) => {
    const clock = new FakeClock();
    const world = { state: "stale", claims: 0, config: { id: "workers" }, listingFault: undefined };
    const nodes = new Map();
    const observe = () => ({
      ...world,
      nodes: { health: { state: world.state }, byName: (name) => nodes.get(name), byProviderId: () => [] },
      otherClaimant: () => undefined,
    });
    const matching = matchAhead(record, observe, { clock, claimsVersion: () => world.claims });
    nodes.set("m0", { name: "m0", uid: "1", providerId: "", systemUuid: "" });
    change(world);
    await clock.advance(SECOND);
    expect((await matching)(record, observe()).members[0].node !== undefined).toBe(findsNode);
  });
});
