import { describe, expect, it } from "@jest/globals";
import type { AutoscalingOverrides } from "../../../src/config/types.js";
import { groupView, serveViews } from "../../support/rpc-server.js";

const common = { scaleDownUtilizationThreshold: 0.6, scaleDownGpuUtilizationThreshold: 0.7 };
const former = (unneeded: number, unready: number, provision: number) => ({
  scaleDownUnneededTime: { duration: unneeded * 1e9 },
  scaleDownUnreadyTime: { duration: unready * 1e9 },
  MaxNodeProvisionTime: { duration: provision * 1e9 },
});
const current = (unneeded: number, unready: number, provision: number) => ({
  scaleDownUnneededDuration: { seconds: unneeded, nanos: 0 },
  scaleDownUnreadyDuration: { seconds: unready, nanos: 0 },
  MaxNodeProvisionDuration: { seconds: provision, nanos: 0 },
});

async function serveOverrides(autoscaling?: AutoscalingOverrides) {
  const served = await serveViews([groupView({ autoscaling })]);
  const options = async (defaults?: object) =>
    (await served.client.call("NodeGroupGetOptions", { id: "workers", defaults })).nodeGroupAutoscalingOptions;
  return { ...served, options };
}

describe("NodeGroupGetOptions", () => {
  it("sends no options for a group with no overrides", async () => {
    const { options, lines } = await serveOverrides();
    expect(await options({ ...common, ...current(1, 2, 3) })).toBeNull();
    expect(lines).toEqual([]);
  });

  it.each([
    ["1.31", former(61, 0, 901)],
    ["1.34.5", { ...former(61, 0, 901), ...current(61, 0, 901) }],
    ["1.36", current(61, 0, 901)],
  ])("keeps every default of %s that is not overridden, in both forms", async (_version, durations) => {
    const { options } = await serveOverrides({ scaleDownUtilizationThreshold: 0.4 });
    const switches = { ignoreDaemonSetsUtilization: true, zeroOrMaxNodeScaling: false };
    expect(await options({ ...common, ...durations, ...switches })).toEqual({
      ...{ ...common, ...switches, scaleDownUtilizationThreshold: 0.4 },
      ...{ ...former(61, 0, 901), ...current(61, 0, 901) },
    });
  });

  it("applies every override, zero and false too", async () => {
    const direct = { scaleDownUtilizationThreshold: 0, scaleDownGpuUtilizationThreshold: 0.1 };
    const { options } = await serveOverrides({
      ...direct,
      scaleDownUnneededTimeMs: 0,
      scaleDownUnreadyTimeMs: 5000,
      maxNodeProvisionTimeMs: 1500,
      ignoreDaemonSetsUtilization: false,
    });
    expect(await options({ ...common, ...current(1, 2, 3), ignoreDaemonSetsUtilization: true })).toMatchObject({
      ...{ ...direct, ...former(0, 5, 1.5), ...current(0, 5, 1), ignoreDaemonSetsUtilization: false },
      MaxNodeProvisionDuration: { seconds: 1, nanos: 5e8 },
    });
  });

  it("keeps a default of years exact", async () => {
    const { options } = await serveOverrides({ scaleDownUtilizationThreshold: 0.4 });
    expect(await options({ scaleDownUnreadyTime: { duration: "315360000000000001" } })).toMatchObject({
      scaleDownUnreadyDuration: { seconds: 315_360_000, nanos: 1 },
    });
  });

  it("fills in the autoscaler's stock values, not zeros, for absent defaults", async () => {
    const { options } = await serveOverrides({ scaleDownUtilizationThreshold: 0.4 });
    expect(await options()).toMatchObject({ scaleDownGpuUtilizationThreshold: 0.5, ...current(600, 1200, 900) });
  });

  it("follows a change in the defaults or in the overrides", async () => {
    const { options, groups } = await serveOverrides({ scaleDownUnneededTimeMs: 9000 });
    expect(await options(current(1, 2, 3))).toMatchObject(current(9, 2, 3));
    expect(await options(current(1, 2, 4))).toMatchObject(current(9, 2, 4));
    groups.show(groupView({ autoscaling: { scaleDownUnneededTimeMs: 8000 } }));
    expect(await options(current(1, 2, 4))).toMatchObject(current(8, 2, 4));
  });

  it.each([
    ["1.36", current(1, 2, 3), [/no start-up grace/]],
    ["1.28", { ...former(1, 2, 3), MaxNodeProvisionTime: null }, [/delete the new instances/]],
    ["1.31", former(1, 2, 3), []],
  ])("warns once of what %s loses by overrides, if anything", async (_version, durations, warnings) => {
    const { options, lines } = await serveOverrides({ scaleDownUtilizationThreshold: 0.4 });
    await options(durations);
    await options({ ...durations, ...common });
    expect(lines.map((line) => line.msg)).toEqual(warnings.map((warning) => expect.stringMatching(warning)));
  });
});
