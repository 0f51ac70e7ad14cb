import fc from "fast-check";

const SECOND = 1000;
const MINUTE = 60 * SECOND;

export const STORE_FAULTS = ["error", "lostReply", "crashBefore", "crashAfter", "slow"] as const;
export const DRIVER_FAULTS = [
  ...STORE_FAULTS,
  "hang",
  "landsLate",
  "shortHold",
  "longHold",
  "soldOut",
  "omits",
] as const;
export type Fault = (typeof DRIVER_FAULTS)[number];

const index = fc.nat(20);
const group = fc.constantFrom("workers", "workers", "other");
export const step = <Type extends string, Fields extends object>(
  type: Type,
  weight: number,
  fields: { [Key in keyof Fields]: fc.Arbitrary<Fields[Key]> },
) => ({
  weight,
  arbitrary: fc.record(fields).map((values) => ({ type, ...(values as Fields) })),
});
const driverFault = (faults: readonly Fault[]) =>
  step("driverFault", 6, {
    fault: fc.constantFrom(...faults),
    on: fc.constantFrom("list", "change", "change"),
    count: fc.constantFrom(1, 1, 4),
    skip: fc.nat(2),
  });

const always = [
  step("wait", 12, { durationMs: fc.constantFrom(30, 300, 2 * SECOND, 8 * SECOND, 20 * SECOND, MINUTE, 4 * MINUTE) }),
  step("pod", 4, { index }),
  step("storeFault", 3, { fault: fc.constantFrom(...STORE_FAULTS), skip: fc.nat(4) }),
  step("clusterFault", 2, { fault: fc.constantFrom(...STORE_FAULTS), skip: fc.nat(6) }),
  step("watch", 2, { stale: fc.constantFrom(true, false, false) }),
  step("restart", 2, { isGraceful: fc.boolean() }),
  step("clock", 1, { hours: fc.constantFrom(-2, 0, 2) }),
  step("pause", 1, { group, paused: fc.constantFrom(true, false, false) }),
  step("renameDriver", 1, {}),
  step("cordon", 1, { index }),
];
const upkeep = [
  step("image", 4, { image: fc.constantFrom("v2", "v3", "v4", "crashes", "stays-unready", "never-joins") }),
  step("annotate", 3, {
    index,
    request: fc.constantFrom("replace", "remove", "hold"),
    isSet: fc.constantFrom(true, true, false),
  }),
  step("hang", 2, { index, isCurable: fc.boolean() }),
  step("budget", 1, { maxUnavailable: fc.constantFrom(0, 1, 2) }),
];
const scaling = [
  step("increase", 6, { group, delta: fc.integer({ min: 1, max: 3 }) }),
  step("decrease", 1, { group, delta: fc.integer({ min: 1, max: 3 }) }),
  step("scaleDown", 5, { group, index, givesUp: fc.constantFrom(false, false, true) }),
  step("deleteUnregistered", 2, { group, index }),
  step("liftTaints", 2, {}),
  step("reboot", 1, { index }),
  step("switchOn", 1, { index }),
  step("restore", 3, { index: fc.nat(30) }),
  step("outage", 2, { isOn: fc.boolean(), durationMs: fc.constantFrom(8 * SECOND, 4 * MINUTE) }),
  step("reload", 2, { otherId: fc.constantFrom("other", "renamed", undefined) }),
  step("move", 1, {}),
];

const setup = fc.record({
  /** What links a machine to its Node. */
  link: fc.constantFrom("name", "id", "uuid"),
  /** Which machines have the system UUID of the foreign Node. */
  clones: fc.constantFrom("none", "first", "all"),
  hasPolicies: fc.boolean(),
  hasAddresses: fc.boolean(),
  maxSurge: fc.constantFrom(1, 1, 2, 0),
  maxUnavailable: fc.constantFrom(0, 1),
  forcesDrains: fc.constantFrom(false, false, true),
});
const listOf = <Item>(item: fc.Arbitrary<Item>) => fc.array(item, { minLength: 10, maxLength: 50, size: "max" });

const single = fc.oneof(
  ...always,
  ...scaling,
  ...upkeep.map((each) => ({ ...each, weight: 1 })),
  driverFault(DRIVER_FAULTS),
);
export type Step =
  | (typeof single extends fc.Arbitrary<infer Value> ? Value : never)
  | { type: "podsEverywhere" | "backUp" | "restoreBackUp" };

// Ordinary stories that are too long for chance to tell, put among the other steps.
const wait = (seconds: number): Step => ({ type: "wait", durationMs: (seconds * SECOND) as 30 });
const grow = (delta: number): Step => ({ type: "increase", group: "workers", delta });
const backAtWork: Step[] = [
  wait(20),
  grow(1),
  wait(20),
  { type: "podsEverywhere" },
  { type: "restoreBackUp" },
  wait(20),
];
const STORIES: Step[][] = [
  [
    { type: "driverFault", fault: "longHold", on: "change", count: 1, skip: 1 },
    grow(2),
    wait(20),
    { type: "podsEverywhere" },
    wait(320),
  ],
  [
    grow(1),
    wait(20),
    { type: "scaleDown", group: "workers", index: 0, givesUp: false },
    { type: "backUp" },
    ...backAtWork,
  ],
  [grow(1), wait(0.3), { type: "decrease", group: "workers", delta: 1 }, wait(20), { type: "backUp" }, ...backAtWork],
  [
    grow(1),
    wait(20),
    { type: "cordon", index: 0 },
    { type: "scaleDown", group: "workers", index: 0, givesUp: false },
    wait(20),
    grow(1),
  ],
];

/** An autoscaler at work, with every fault. */
export const elasticScripts = fc.record({
  setup,
  steps: listOf(
    fc.oneof(
      { weight: 20, arbitrary: single.map((each): Step[] => [each]) },
      { weight: 1, arbitrary: fc.constantFrom(...STORIES) },
    ),
  ).map((lists) => lists.flat()),
});

/** A fleet of a fixed size, without the faults that can make a machine too many whatever the engine does. */
export const standingScripts = fc.record({
  setup: setup.map((each) => ({ ...each, hasPolicies: true })),
  steps: listOf(
    fc.oneof(
      ...always,
      ...upkeep,
      driverFault(DRIVER_FAULTS.filter((fault) => fault !== "landsLate" && fault !== "omits")),
    ),
  ),
});

export type Script = typeof elasticScripts extends fc.Arbitrary<infer Value> ? Value : never;
export type Setup = Script["setup"];
