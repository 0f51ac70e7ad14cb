import { systemClock, type Clock } from "../../../support/clock.js";
import type { Logger } from "../../../support/log.js";
import { defineDriver, type Driver } from "../../contract.js";
import { withClusterNeeds, type ClusterNeeds, type ClusterOpenContext } from "../../kit/cluster-needs.js";
import { Cloud } from "./cloud.js";
import { startKubelets } from "./kubelets.js";
import { machinesBackend } from "./machines-backend.js";
import { poolBackend } from "./pool-backend.js";
import { scalingGroupBackend } from "./scaling-group-backend.js";
import { machineSchema, optionsSchema, poolMachineSchema, type Options } from "./schemas.js";

const KUBELET_NEEDS: ClusterNeeds = {
  feature: "the simulated driver",
  rights: [
    { group: "", resource: "nodes", verbs: ["create"] },
    { group: "", resource: "nodes/status", verbs: ["patch"] },
    { group: "", resource: "pods", verbs: ["list", "watch", "delete"] },
    { group: "storage.k8s.io", resource: "csinodes", verbs: ["create", "patch"] },
    { group: "", resource: "pods/status", verbs: ["patch"] },
    { group: "coordination.k8s.io", resource: "leases", verbs: ["create", "patch"], namespace: "kube-node-lease" },
  ],
};

/** With a cluster, running machines register Nodes and run pods. */
export interface SimulatedOpenContext extends ClusterOpenContext {
  readonly clock?: Clock;
}

/** The driver of the kind that `options.kind` names. Its schema reports a kind that does not exist. */
export function driverFor(options: unknown): Driver {
  return withClusterNeeds(driverOfKind(options), KUBELET_NEEDS);
}

function driverOfKind(options: unknown): Driver {
  switch ((options as { kind?: unknown } | null | undefined)?.kind) {
    case "pool":
      return defineDriver({ kind: "pool", optionsSchema, machineSchema: poolMachineSchema, open: opener(poolBackend) });
    case "scaling-group":
      return defineDriver({ kind: "scaling-group", optionsSchema, machineSchema, open: opener(scalingGroupBackend) });
    default:
      return defineDriver({ kind: "machines", optionsSchema, machineSchema, open: opener(machinesBackend) });
  }
}

function opener<Backend>(backendOf: (cloud: Cloud) => Backend) {
  return (options: Options, context: SimulatedOpenContext): Backend & { close(): Promise<void> } => {
    const { directory, cluster, clock = systemClock } = context;
    // Watches and listeners call only methods that a driver's log has too.
    const log = context.log as Logger;
    const cloud = new Cloud(options, directory, clock, log);
    const stopKubelets = cluster && startKubelets({ cloud, client: cluster, options, clock, log });
    return {
      ...backendOf(cloud),
      async close() {
        await stopKubelets?.();
        await cloud.close();
      },
    };
  };
}
