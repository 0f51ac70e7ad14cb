import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { FakeClock } from "../../support/fake-clock.js";
import { groupConfig } from "../../support/group-config.js";
import { blocker, failedMember, member, problem, statusWorld } from "../../support/status-world.js";

function world() {
  const made = statusWorld(new FakeClock());
  made.groups.set("workers", [member("a"), member("b"), member("c")]);
  return { ...made, debug: () => made.model.debugLines("workers") };
}

test("the line gives nodes, pods and then each problem", () => {
  const { workloads, debug } = world();
  workloads.set("workers", { pods: { total: 44, ready: 41 }, problems: [problem()] });
  const line =
    "workers: 3/3 nodes ready (min 0, max 10) | 41/44 pods ready | error OOMKilled Deployment shop/api x3 (limit 256Mi)";
  expect(debug()).toEqual({ full: line, brief: line });
});

test("the worst comes first, and pods that are only starting are left out", () => {
  const { groups, workloads, debug } = world();
  const problems = [problem(), problem({ class: "NotReady", severity: "warning" }), problem({ severity: "info" })];
  workloads.set("workers", { problems, blockers: [blocker()] });
  groups.set("workers", [member("a", { nodeReady: false, outdated: true }), failedMember("b")], {
    driver: { state: "failing", message: "401" },
    unmatched: [{ name: "stray", state: "running", reason: "" }],
    config: groupConfig({ paused: true }),
  });
  expect(debug().full.split(" | ")).toEqual([
    "workers: 0/2 nodes ready (min 0, max 10, paused)",
    "0/0 pods ready",
    "error driver failing (401)",
    "error 1 member failed (out-of-capacity: no room)",
    "error OOMKilled Deployment shop/api x3 (limit 256Mi)",
    "warning 1 member not ready (a)",
    "warning NotReady Deployment shop/api x3 (limit 256Mi)",
    "warning 1 unmatched machine",
    "blocker NotEnoughPdb StatefulSet shop/db x1 (budget db)",
    "info 1 member outdated",
  ]);
});

test.each([
  ["off", "pods not watched"],
  ["forbidden", "pods not watched (forbidden)"],
  ["unsynced", "pods not synced yet"],
  ["stale", "0/0 pods ready (stale)"],
] as const)("a pod watch that is %s is said to be so", (state, part) => {
  const { workloads, debug } = world();
  workloads.setHealth({ state, message: "" });
  expect(debug().brief).toBe(`workers: 3/3 nodes ready (min 0, max 10) | ${part}`);
});

test("the lines are the same object until their text changes", () => {
  const { groups, workloads, debug } = world();
  const before = debug();
  workloads.set("workers", { requested: { cpu: 1, memory: 1, gpu: 0 } });
  groups.set("workers", [member("c"), member("b"), member("a")]);
  expect(debug()).toBe(before);
  groups.set("workers", [member("a")]);
  expect(debug().full).toContain("1/1 nodes");
});

test("whatever pods say, a line fits, needs no escaping, names the worst and counts the rest", () => {
  const nasty = fc.constantFrom('"', "\\", "\n", "\x1b[31m", " | ", "\u202e", "\ud800", "語", "🙂", "x".repeat(90));
  const message = fc
    .array(fc.oneof(nasty, fc.string({ unit: "binary" })), { maxLength: 60 })
    .map((all) => all.join(""));
  fc.assert(
    fc.property(fc.array(message, { minLength: 1, maxLength: 60, size: "max" }), (messages) => {
      const { workloads, debug } = world();
      workloads.set("workers", { problems: messages.map((text) => problem({ message: text })) });
      for (const [line, limit] of [
        [debug().full, 2048],
        [debug().brief, 256],
      ] as const) {
        expect(Buffer.byteLength(line)).toBeLessThanOrEqual(limit);
        expect(JSON.stringify(line)).toBe(`"${line}"`);
        const shown = line.split(" | ").filter((part) => part.startsWith("error OOMKilled")).length;
        expect(shown).toBeGreaterThan(0);
        expect(shown + Number(/ \| \+(\d+) more$/.exec(line)?.[1] ?? 0)).toBe(messages.length);
      }
    }),
    { numRuns: 60 },
  );
});
