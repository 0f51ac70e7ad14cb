import { describe, expect, it } from "@jest/globals";
import { demoWorkloads } from "../../../src/cli/demo/demo-workloads.js";
import { FakeClock } from "../../support/fake-clock.js";

describe("the demo's workloads", () => {
  it("trouble one group, leave the next healthy, and follow their nodes", async () => {
    const clock = new FakeClock();
    const demo = demoWorkloads({ clock });
    demo.assignNodes("first", ["a", "b"]);
    demo.assignNodes("second", ["c"]);
    const problems = () =>
      demo.ofGroup("first").problems.map((p) => `${p.class} ${p.workload.namespace}/${p.workload.name}`);
    expect(problems()).toEqual(["OOMKilled simulated/api", "ImagePull simulated/reports"]);
    expect(demo.ofGroup("first").blockers).toMatchObject([{ reason: "NotEnoughPdb" }]);
    expect(demo.unscheduled()).toMatchObject([{ class: "Unschedulable" }]);
    await clock.advance(30_000);
    expect(problems()).toContain("CrashLoop simulated/checkout");
    expect(demo.ofGroup("second")).toMatchObject({ pods: { total: 3, ready: 3 }, problems: [], blockers: [] });
    await clock.advance(30_000);
    expect(problems()).not.toContain("CrashLoop simulated/checkout");
    demo.assignNodes("first", []);
    expect(demo.ofGroup("first").pods.total).toBe(0);
    demo.stop();
  });
});
