import type { GroupConfig } from "../../src/config/types.js";

/** A group as the configuration reader gives it, with its defaults. */
export function groupConfig(overrides: Partial<GroupConfig> = {}): GroupConfig {
  const capacity = { cpu: 4, memory: 16 * 2 ** 30, pods: 110 };
  return {
    id: "workers",
    driver: "lab",
    minSize: 0,
    maxSize: 10,
    machine: {},
    template: { capacity, allocatable: capacity, labels: {}, taints: [], startupTaints: [] },
    joinToken: { groups: ["system:bootstrappers:kubeadm:default-node-token"], ttlMs: 30 * 60_000 },
    revision: "r1",
    legacyRevision: "r0",
    replace: { outdated: false, maxSurge: { count: 1 }, maxUnavailable: { count: 0 }, soakMs: 120_000, windows: [] },
    schedules: [],
    wakeForPinnedPods: false,
    paused: false,
    provisionTimeoutMs: 14 * 60_000,
    vanishGraceMs: 2 * 60_000,
    tombstoneTtlMs: 60 * 60_000,
    hostCooldownMs: 30 * 60_000,
    deleteNodes: true,
    ...overrides,
  };
}
