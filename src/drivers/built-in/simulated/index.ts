import type { KubeClient } from "../../../cluster/api/client.js";
import { systemClock, type Clock } from "../../../support/clock.js";
import { defineDriver, type Driver, type OpenContext } from "../../contract.js";
import { Cloud } from "./cloud.js";
import { startKubelets } from "./kubelets.js";
import { machinesBackend } from "./machines-backend.js";
import { poolBackend } from "./pool-backend.js";
import { scalingGroupBackend } from "./scaling-group-backend.js";
import { machineSchema, optionsSchema, poolMachineSchema, type Options } from "./schemas.js";

export interface SimulatedOpenContext extends OpenContext {
  /** With it, running machines register Nodes and run pods. That writes to the cluster, so only a server passes it. */
  readonly cluster?: KubeClient;
  readonly clock?: Clock;
}

/** The driver of the kind that `options.kind` names. Its schema reports a kind that does not exist. */
export function driverFor(options: unknown): Driver {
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
    const { directory, cluster, log, clock = systemClock } = context;
    const cloud = new Cloud(options, directory, clock);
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
