import { expect, test } from "@jest/globals";
import { requesting, selecting, waitingWorld } from "../../../support/waiting-world.js";

const PAUSED = { growthObstacle: { reason: "Paused", message: "it is paused" } };
const TAINTS = [{ key: "gpu", effect: "NoSchedule" }];
const sized = (cpu: number, more = {}) => ({ template: { allocatable: { cpu, pods: 9 }, ...more } }) as never;

async function explain({ wait, model }: ReturnType<typeof waitingWorld>, spec: object) {
  wait("p", spec);
  return model.explainPod("shop", "p");
}

test("of the groups that are too small, the largest is the closest, and a toleration alone is not offered", async () => {
  const world = waitingWorld();
  world.group("tiny", sized(2));
  world.group("large", sized(32));
  world.group("medium", sized(8));
  world.group("gpu", sized(16, { taints: TAINTS }));
  const { groups, advice } = await explain(world, requesting({ cpu: "100" }));
  expect(groups.map(({ id }) => id)).toEqual(["large", "medium", "tiny", "gpu"]);
  expect(advice).toEqual(["Lower the pod's requests to fit large, or add a group of larger machines."]);
});

test("a group that cannot grow is not offered as if it could", async () => {
  const world = waitingWorld();
  world.group("paused", { paused: true }, PAUSED);
  world.group("free");
  expect((await explain(world, { nodeSelector: { disk: "ssd" } })).advice).toEqual([
    "Change the pod's nodeSelector or node affinity, or add the label to the template of free.",
  ]);
});

test("when the closest group is several steps away, one line has them all", async () => {
  const world = waitingWorld();
  world.group("gpu", sized(4, { taints: TAINTS }), PAUSED);
  expect((await explain(world, requesting({ cpu: "6" }))).advice).toEqual([
    expect.stringMatching(
      /^Give the pod a toleration .* Also lower the pod's requests .* Also take "paused: true" off/,
    ),
  ]);
});

test("a missing claim, or a host that is up, is not blamed on a group", async () => {
  const world = waitingWorld();
  world.group("a");
  world.group("b", sized(4, { taints: TAINTS }));
  const missing = { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "gone" } }] };
  expect((await explain(world, missing)).advice).toEqual([expect.stringMatching(/^Create the pod's claim/)]);
  const local = world.claim("local", {
    spec: { nodeAffinity: { required: selecting("kubernetes.io/hostname", "n1") } },
  });
  for (const spec of [local, { nodeSelector: { "kubernetes.io/hostname": "n1" } }]) {
    expect((await explain(world, spec)).advice).toEqual([expect.stringMatching(/^Make room on the host/)]);
  }
});

test("a gate is named as a gate", async () => {
  const { schedulerMessage } = await explain(waitingWorld(), { schedulingGates: [{ name: "quota" }] });
  expect(schedulerMessage).toBe("waiting for scheduling gates: quota");
});
