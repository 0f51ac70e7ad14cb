import { packagePath } from "../../src/support/package-path.js";

/** By RPC and then by what the request is about, its bytes in base64. */
export type Recording = Record<string, Record<string, string>>;

export const RECORDINGS_DIRECTORY = packagePath("test/fixtures/autoscaler");

const group = (id: string, settings: object) => ({
  id,
  driver: "lab",
  maxSize: 10,
  template: { capacity: { cpu: 4, memory: "16Gi" } },
  ...settings,
});

/** The groups that the requests were recorded against, and are replayed against. */
export const RECORDED_GROUPS = [
  group("sold-out", { pricePerHour: 0.05, machine: { quota: 0 } }),
  group("workers", {
    pricePerHour: 0.12,
    autoscaling: { scaleDownUtilizationThreshold: 0.4, scaleDownUnneededTime: "1s" },
  }),
  group("stuck", {
    template: {
      capacity: { cpu: 4, memory: "16Gi", "nvidia.com/gpu": 1 },
      labels: { "kubellows.dev/gpu": "a100" },
      taints: ["stuck:NoSchedule"],
    },
    machine: { bootDelay: "1h" },
    autoscaling: { maxNodeProvisionTime: "7s" },
  }),
];
