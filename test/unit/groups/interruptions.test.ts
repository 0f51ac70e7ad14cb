import { describe, expect, test } from "@jest/globals";
import { REPLACE_ANNOTATION } from "../../../src/support/node-marks.js";
import { image, replacing, startFleet, type Fleet } from "./lab/fleet.js";
import { MINUTE, SECOND } from "./lab/lab.js";

const SOAK_MS = 5 * MINUTE;
const askers = {
  "a new image": (fleet: Fleet) => fleet.set(image("v2")),
  "an operator": (fleet: Fleet) => fleet.cluster.annotate(fleet.nodeNames[0], { [REPLACE_ANNOTATION]: "" }),
};

/** A replacement whose soak has just begun, and whose moved pod is on the successor. */
async function soaking(asker: string) {
  const fleet = await startFleet("machines", 3, { replace: replacing({ soakMs: SOAK_MS }) });
  askers[asker](fleet);
  const retiring = () => fleet.members.find(({ retiring }) => retiring?.step === "Soaking");
  await fleet.until(retiring);
  return { fleet, old: retiring()!.nodeName!, successor: fleet.nodeNames.at(-1)! };
}

const destroyedIn = ({ cloud }: Fleet) => cloud.destroyed.map(({ name }) => name);

describe.each(Object.keys(askers))("in a replacement that %s asked for", (asker) => {
  test("a successor that is unready for a moment, late in a long soak, is kept and soaks afresh", async () => {
    const { fleet, old, successor } = await soaking(asker);
    await fleet.run(3 * MINUTE);
    fleet.hang(successor);
    await fleet.run(20 * SECOND);
    fleet.hung.clear();
    await fleet.run(SOAK_MS - 10 * SECOND);
    expect(destroyedIn(fleet)).toEqual([]);
    await fleet.until(() => destroyedIn(fleet).length > 0);
    expect(destroyedIn(fleet)).toEqual([old]);
  });

  test("a successor that stays unready goes after provisionTimeout, and no sooner", async () => {
    const { fleet, old, successor } = await soaking(asker);
    await fleet.run(3 * MINUTE);
    fleet.hang(successor, Infinity);
    await fleet.run(110 * SECOND);
    expect(destroyedIn(fleet)).toEqual([]);
    await fleet.run(30 * SECOND);
    expect(destroyedIn(fleet)).toEqual([successor]);
    expect(fleet.events.filter(({ type }) => type === "RetirementCancelled")).toMatchObject([{ node: { name: old } }]);
  });

  test.each([0, 8])("an outage restarts the soak, and spares a successor that is back %d s late", async (late) => {
    const { fleet, old, successor } = await soaking(asker);
    await fleet.run(3 * SECOND);
    for (const name of fleet.nodeNames) fleet.hang(name);
    await fleet.run(2 * SOAK_MS);
    for (const name of fleet.nodeNames) if (name !== successor) fleet.hung.delete(name);
    await fleet.run(late * SECOND);
    fleet.hung.clear();
    await fleet.run(SOAK_MS - 10 * SECOND);
    expect(destroyedIn(fleet)).toEqual([]);
    await fleet.run(MINUTE);
    expect([destroyedIn(fleet), fleet.view().rollout?.reason === "Halted"]).toEqual([[old], false]);
  });

  test("the time of an outage is not held against a pod that was starting when it began", async () => {
    const fleet = await startFleet("machines", 3, { replace: replacing({ soakMs: MINUTE }) });
    const { pods } = fleet.cluster;
    const first = new Set(fleet.nodeNames);
    pods.fateOn = ({ name }) => (first.has(name) ? undefined : "stays-unready");
    askers[asker](fleet);
    await fleet.until(() => fleet.members.some(({ retiring }) => retiring?.message?.includes("is not ready")));
    for (const name of fleet.nodeNames) fleet.hang(name);
    await fleet.run(90 * SECOND);
    fleet.hung.clear();
    await fleet.run(10 * SECOND);
    pods.fateOn = () => undefined;
    await fleet.until(() => destroyedIn(fleet).length > 0);
    expect([first.has(destroyedIn(fleet)[0]), fleet.view().rollout?.reason === "Halted"]).toEqual([true, false]);
  });
});

describe("after the cluster could not be seen for longer than provisionTimeout", () => {
  test("successors that joined meanwhile are kept, and the rollout ends", async () => {
    const fleet = await startFleet("machines", 4, { replace: replacing({ maxSurge: { count: 3 } }) });
    const first = fleet.nodeNames;
    fleet.set(image("v2"));
    await fleet.until(() => fleet.cloud.live().length === 7);
    fleet.cluster.setStale(true);
    await fleet.run(5 * MINUTE);
    fleet.cluster.setStale(false);
    await fleet.run(5 * MINUTE);
    expect([destroyedIn(fleet).sort(), fleet.view().rollout]).toEqual([first.sort(), undefined]);
  });

  test.each([
    { registersAfter: 160, phase: "joined", failures: 0 },
    { registersAfter: 200, phase: "joined", failures: 1 },
  ])("a kubelet has three minutes to register: after $registersAfter s, $failures failed", async (row) => {
    const fleet = await startFleet("machines", 1, { maxSize: 2, provisionTimeoutMs: 4 * MINUTE });
    const [, { machineName }] = await fleet.increase(1).then(() => fleet.members);
    fleet.hang(machineName!, Infinity);
    await fleet.run(2 * SECOND);
    fleet.cluster.setStale(true);
    await fleet.run(5 * MINUTE);
    fleet.cluster.setStale(false);
    await fleet.run(row.registersAfter * SECOND);
    fleet.hung.clear();
    await fleet.run(5 * SECOND);
    const failures = fleet.events.filter(({ type }) => type === "MemberFailed");
    expect([fleet.phases[1], failures.length]).toEqual([row.phase, row.failures]);
  });

  test("a soak goes on for three minutes", async () => {
    const { fleet, old } = await soaking("a new image");
    fleet.cluster.setStale(true);
    await fleet.run(2 * SOAK_MS);
    fleet.cluster.setStale(false);
    await fleet.run(175 * SECOND);
    expect(fleet.members.find(({ nodeName }) => nodeName === old)?.retiring?.message).toContain("could not be seen");
    expect(destroyedIn(fleet)).toEqual([]);
    await fleet.run(15 * SECOND);
    expect(destroyedIn(fleet)).toEqual([old]);
  });

  test("a pod that turned unready meanwhile rolls the replacement back", async () => {
    const { fleet, successor } = await soaking("a new image");
    await fleet.run(20 * SECOND);
    fleet.cluster.setStale(true);
    fleet.cluster.pods.fateOn = ({ name }) => (name === successor ? "stays-unready" : undefined);
    await fleet.run(2 * SOAK_MS);
    fleet.cluster.setStale(false);
    await fleet.until(() => destroyedIn(fleet).length > 0);
    expect([destroyedIn(fleet), fleet.view().rollout?.reason]).toEqual([[successor], "Halted"]);
  });
});
