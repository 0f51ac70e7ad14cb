import { describe, expect, it } from "@jest/globals";
import { driverGroupOf } from "../../../src/drivers/runtime/driver-group.js";
import { load, MINIMAL, problemsOf, read } from "./fixtures.js";

const IN_CLUSTER = "kubernetes: { inCluster: true }\n";
const withKeys = (keys: string, top = IN_CLUSTER) => load(`${top}${MINIMAL}    ${keys.replaceAll("\n", "\n    ")}\n`);
const groupWith = async (keys: string, top?: string) => (await withKeys(keys, top)).groups[0];
const schedule = (cron: string, more = "") => `schedules: [{ cron: "${cron}", duration: 1h, minSize: 2${more} }]`;

describe("replacement, repair and schedules", () => {
  it("are read whole", async () => {
    const group = await groupWith(`replace:
  { outdated: true, maxAge: 720h, maxSurge: 25%, maxUnavailable: "2", soak: 1s, drainTimeout: 2h,
    windows: [{ cron: 0 22 * * mon-fri, duration: 6h }] }
repair: { after: 5m, restart: no, maxUnhealthy: 3, conditions: [{ type: A, status: False, after: 2m }, { type: B }] }
${schedule("45 7 * * 1-5", ", timeZone: Europe/Berlin")}`);
    expect(group).toMatchObject({
      replace: {
        ...{ outdated: true, maxAgeMs: 720 * 3_600_000, soakMs: 1000, drainTimeoutMs: 7_200_000 },
        ...{ maxSurge: { percent: 25 }, maxUnavailable: { count: 2 } },
      },
      repair: { afterMs: 300_000, restart: false, maxUnhealthy: { count: 3 } },
      schedules: [{ minSize: 2 }],
    });
    expect(group.repair?.conditions).toEqual([
      { type: "A", status: "False", afterMs: 120_000 },
      { type: "B", status: "True", afterMs: 300_000 },
    ]);
    const starts = [group.replace.windows[0], group.schedules[0]].map((span) => span.nextChange(Date.UTC(2030, 0, 6)));
    expect(starts).toEqual([Date.UTC(2030, 0, 7, 22), Date.UTC(2030, 0, 7, 6, 45)]);
  });

  it("has repair on with its defaults for an empty map", async () => {
    expect((await groupWith("repair: {}")).repair).toEqual({
      afterMs: 600_000,
      conditions: [],
      restart: true,
      maxUnhealthy: { percent: 40 },
    });
  });

  it.each(["2026", "1.30", "010", "1e3", "2026-12-01", "true"])(
    "keeps a bare revision: %s as written",
    async (text) => {
      expect((await groupWith(`revision: ${text}\n${schedule("@daily")}`, "")).revisionLabel).toBe(text);
    },
  );

  // prettier-ignore
  it.each<[string, RegExp, string?]>([
    [schedule("45 7 * *"), /cron: has 4 of 5 fields: write "MINUTE HOUR DAY MONTH WEEKDAY"/],
    [schedule("7 45 * * *"), /cron: Invalid value for hour: 45; write/],
    [schedule("0 8, 12 * * *"), /cron: has a space beside a comma/],
    ["replace: { maxAge: 30d }", /maxAge: is in days: .* 720h/],
    [schedule("0 0 30 2 *"), /cron: names a date that never comes/],
    [schedule("45 7 ? * MON *"), /cron: looks like Quartz or AWS/],
    [schedule("2030-01-01T07:45:00"), /cron: is not a cron expression/],
    [schedule("CRON_TZ=Europe/Berlin 0 7 * * *"), /give that as timeZone/],
    [schedule("@daily", ", timeZone: Europe/Berlim"), /timeZone: .*did you mean Europe\/Berlin/],
    [schedule("@daily", ", timeZone: BST"), /timeZone: is an abbreviation.*Europe\/Berlin/],
    [schedule("@daily", ", timeZone: UTC+2"), /timeZone: is an abbreviation or an offset/],
    [schedule("@daily").replace("1h", "500ms"), /duration: must be from 1s/],
    [schedule("@daily").replace("2", "11"), /schedules\[0].minSize: is 11, which is more than maxSize \(10\)/],
    ["replace: { maxSurge: 0%, maxUnavailable: 0 }", /maxSurge: is 0 and so is maxUnavailable.*write maxSurge: 1/],
    ["replace: { maxSurge: 0 }", /maxSurge: is 0 and so is maxUnavailable/],
    ["replace: { maxSurge: 0.25 }", /maxSurge: must be a whole number such as 2, or a percentage/],
    ["replace: { maxUnavailable: 101% }", /up to 100%/],
    ["repair:", /repair: is empty; write repair: \{}/],
    ["repair: true", /repair: .*write repair: \{}/],
    ["repair: { conditions: [{ type: Ready }] }", /would repair every Node that is Ready/],
    ["repair: { conditions: [{ type: A, status: maybe }] }", /must be "True", "False" or "Unknown"/],
    ['revision: ""', /revision: must be one line of 1 to 63/],
    ["replace: { outdated: true }", /replace: needs to see the cluster's pods; add the kubernetes section/, ""],
    ["repair: {}", /repair: .*set kubernetes.watchPods: true/, "kubernetes: { inCluster: true, watchPods: false }\n"],
    ["wakeForPinnedPods: true", /is only for pools/],
  ])("refuses %s", async (keys, problem, top = undefined) => {
    expect(await problemsOf(withKeys(keys, top))).toEqual([expect.stringMatching(problem)]);
  });
});

describe("a template", () => {
  const capacity = { cpu: 4, memory: "16Gi" };

  it("gives start-up taints to the kubelet and the driver, and keeps them apart from the lasting ones", async () => {
    const template = { taints: ["a=b:NoSchedule"], startupTaints: ["csi:NoExecute"] };
    const [group] = (await read({ template, group: { userData: "{{ kubellows.taints }}" } })).groups;
    expect(group.userData?.render({ name: "m" })).toBe("a=b:NoSchedule,csi:NoExecute");
    expect(driverGroupOf("prod", group).template).toMatchObject({
      taints: [{ key: "a" }],
      startupTaints: [{ key: "csi", effect: "NoExecute" }],
    });
  });

  it("refuses a taint that is both", async () => {
    const template = { taints: ["csi:NoExecute"], startupTaints: ["csi=x:NoExecute"] };
    expect(await problemsOf(read({ template }))).toEqual([
      expect.stringMatching(/startupTaints\[0]: .* is in taints too/),
    ]);
  });

  it.each([
    [{ "nvidia.com/gpu": 1 }, {}, { "kubellows.dev/gpu": "generic" }],
    [{ "nvidia.com/gpu": 1 }, { "kubellows.dev/gpu": "a10" }, { "kubellows.dev/gpu": "a10" }],
    [{ "nvidia.com/gpu": 0, "amd.com/gpu": 1 }, {}, {}],
  ])("with %j and the labels %j has %j", async (devices, labels, expected) => {
    const { groups } = await read({ template: { capacity: { ...capacity, ...devices }, labels } });
    expect(groups[0].template.labels).toEqual(expected);
  });

  it.each([
    ["1Gi", 7, 0],
    ["9Gi", 7, 1],
  ])(
    "with 8Gi of huge pages and %s reserved has %iGi allocatable, and %i warnings",
    async (memory, gibibytes, count) => {
      const pages = { "hugepages-1Gi": "6Gi", "hugepages-2Mi": "2Gi" };
      const { groups, warnings } = await read({
        template: { capacity: { ...capacity, ...pages }, reserved: { memory } },
      });
      expect([groups[0].template.allocatable.memory, warnings.length]).toEqual([gibibytes * 2 ** 30, count]);
    },
  );
});
