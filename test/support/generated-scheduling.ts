import fc from "fast-check";

const { constantFrom: oneOf, record } = fc;
const ZONE = "topology.kubernetes.io/zone";
const some = <T>(item: fc.Arbitrary<T>, maxLength: number) => fc.array(item, { maxLength });
const rarely = <T>(item: fc.Arbitrary<T>) =>
  fc.oneof({ weight: 3, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary: item });

const group = record({
  capacity: record(
    {
      cpu: oneOf(2, 4, 8, "3500m"),
      memory: oneOf("4Gi", "16Gi", "9G"),
      "ephemeral-storage": oneOf("20Gi"),
      "example.com/dongle": oneOf(1, 2),
    },
    { requiredKeys: ["cpu", "memory"] },
  ),
  labels: record(
    { disk: oneOf("ssd", "hdd"), generation: oneOf("3", "10", "old"), [ZONE]: oneOf("a", "b") },
    { requiredKeys: [] },
  ),
  taints: fc.subarray(["dedicated=batch:NoSchedule", "spot:NoExecute", "slow=true:PreferNoSchedule"], { maxLength: 2 }),
});

const requirement = oneOf(
  { key: "disk", operator: "In", values: ["ssd", "nvme"] },
  { key: "disk", operator: "NotIn", values: ["hdd"] },
  { key: "disk", operator: "Exists" },
  { key: "generation", operator: "DoesNotExist" },
  { key: "generation", operator: "Gt", values: ["4"] },
  { key: "generation", operator: "Lt", values: ["10"] },
  { key: "added", operator: "Exists" },
  { key: "failure-domain.beta.kubernetes.io/zone", operator: "In", values: ["a"] },
  { key: "kubernetes.io/hostname", operator: "NotIn", values: ["rack1-01"] },
);
const term = fc.oneof(
  { weight: 6, arbitrary: record({ matchExpressions: fc.array(requirement, { minLength: 1, maxLength: 2 }) }) },
  {
    weight: 1,
    arbitrary: oneOf({}, { matchFields: [{ key: "metadata.name", operator: "In", values: ["rack1-01"] }] }),
  },
);

const toleration = oneOf(
  { operator: "Exists" },
  { operator: "Exists" },
  { key: "dedicated", value: "batch" },
  { key: "dedicated", value: "web" },
  { key: "dedicated", operator: "Exists", effect: "NoExecute" },
  { key: "spot" },
  { operator: "Exists", effect: "NoSchedule" },
);

// Some of these just fill a node beside the DaemonSets, and some just miss.
const container = (name: string) =>
  record({
    name: oneOf(name),
    image: oneOf("example.com/app"),
    resources: record({
      requests: record({
        cpu: oneOf("100m", "100m", "700m", "1700m", "1701m", "3200m", "3700m"),
        memory: oneOf("64Mi", "64Mi", "3840Mi", "3841Mi", "8Gi"),
      }),
      limits: rarely(oneOf({ "example.com/dongle": 2 }, { "ephemeral-storage": "10Gi" })),
    }),
  });

const podSpec = record({
  containers: fc.tuple(container("app")),
  initContainers: rarely(
    fc
      .tuple(container("init"), oneOf(undefined, "Always"))
      .map(([init, restartPolicy]) => [{ ...init, restartPolicy }]),
  ),
  nodeSelector: rarely(
    oneOf(
      { disk: "ssd" },
      { [ZONE]: "a" },
      { "kubernetes.io/os": "linux" },
      { "kubellows.dev/group": "g1" },
      { "kubernetes.io/hostname": "rack1-01" },
    ),
  ),
  affinity: rarely(
    fc.array(term, { minLength: 1, maxLength: 2 }).map((nodeSelectorTerms) => ({
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
    })),
  ),
  tolerations: some(toleration, 3),
  volumes: rarely(
    oneOf("zonal", "labelled", "local", "anywhere", "missing").map((claimName) => [
      { name: "data", persistentVolumeClaim: { claimName } },
    ]),
  ),
});

const affinityTo = (key: string, value: string) => ({
  nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: "In", values: [value] }] }] } },
});

/** By the name of its claim. */
export const VOLUMES = {
  zonal: { spec: affinityTo(ZONE, "a") },
  labelled: { labels: { [ZONE]: "b__c" } },
  local: { spec: affinityTo("kubernetes.io/hostname", "rack1-01") },
  anywhere: {},
};

const daemon = (resources: object) => [{ name: "agent", image: "example.com/agent", resources }];

/** The pod spec of each. */
export const DAEMON_SETS = {
  everywhere: {
    tolerations: [{ operator: "Exists" }],
    containers: daemon({ requests: { cpu: "300m", memory: "256Mi" } }),
  },
  "on-ssd": { nodeSelector: { disk: "ssd" }, containers: daemon({ requests: { cpu: "500m" } }) },
  "limits-only": { containers: daemon({ limits: { cpu: "100m" } }) },
};

/** Group templates and pod specs that differ in all that kubellows judges. The same seed gives the same ones. */
export function generateScheduling(seed: number, groups: number, pods: number) {
  return {
    templates: fc.sample(group, { seed, numRuns: groups, unbiased: true }),
    podSpecs: fc.sample(podSpec, { seed, numRuns: pods, unbiased: true }),
  };
}
