import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { configFromObject } from "../../config/load-config.js";
import { PROVIDER_SERVICE } from "../../rpc/provider/provider-service.js";
import { systemClock } from "../../support/clock.js";
import { renderPodExplanation } from "../output/render-explanation.js";
import { NAMESPACE, podNameOf, WAITING_POD } from "./demo-pods.js";
import { demoWorkloads } from "./demo-workloads.js";
import { runUntilSignalled } from "../../server/run-until-signalled.js";
import { startService, type Service } from "../../server/service.js";

export interface DemoFlags {
  readonly port: string;
  readonly httpPort: string;
}

const GROUPS = [
  {
    id: "workers",
    driver: "lab",
    minSize: 3,
    maxSize: 10,
    pricePerHour: 0.12,
    template: { capacity: { cpu: 4, memory: "16Gi", "ephemeral-storage": "100Gi" } },
  },
  {
    id: "batch",
    driver: "lab",
    minSize: 1,
    maxSize: 20,
    pricePerHour: 0.09,
    machine: { quota: 4, bootDelay: "4s" },
    template: { capacity: { cpu: 8, memory: "32Gi" }, taints: ["dedicated=batch:NoSchedule"] },
  },
  {
    id: "gpu",
    driver: "lab",
    maxSize: 4,
    pricePerHour: 2.4,
    template: { capacity: { cpu: 16, memory: "64Gi", "nvidia.com/gpu": 1 }, labels: { "kubellows.dev/gpu": "a10" } },
  },
];

/** Serves simulated groups on loopback. Its state is temporary, so that every run starts the same. */
export async function demo({ port, httpPort }: DemoFlags): Promise<number> {
  const directory = await mkdtemp(join(tmpdir(), "kubellows-demo-"));
  const workloads = demoWorkloads({ clock: systemClock });
  const settings = {
    clusterName: "demo",
    // The simulated workloads' troubles are logged as warnings, which would bury the commands to try.
    logLevel: "error",
    server: { address: `127.0.0.1:${port}` },
    http: { address: `127.0.0.1:${httpPort}` },
    drivers: { lab: { use: "simulated", options: { bootDelay: "1s" }, pollInterval: "5s" } },
    groups: GROUPS,
  };
  const start = async (): Promise<Service> => {
    const service = await startService(await configFromObject(settings, directory), { workloads });
    const waiting = await service.active()?.model.explainPod(NAMESPACE, podNameOf(WAITING_POD));
    const explanation = waiting ? renderPodExplanation(waiting, { wide: false, coloured: false }) : "";
    process.stdout.write(
      welcome(`127.0.0.1:${service.active()?.rpc.port}`, `http://127.0.0.1:${service.httpPort}/`, explanation),
    );
    return service;
  };
  try {
    return await runUntilSignalled(start);
  } finally {
    workloads.stop();
    await rm(directory, { recursive: true, force: true });
  }
}

function welcome(address: string, page: string, explanation: string): string {
  const call = (method: string, request?: object): string =>
    `grpcurl -plaintext ${request ? `-d '${JSON.stringify(request)}' ` : ""}${address} ${PROVIDER_SERVICE}/${method}`;
  const firstMachine = `npx kubellows status gpu --address ${address} -o jsonpath='{.groups[0].members[0].instanceId}'`;
  return `kubellows is serving three node groups on ${address}. Their machines and workloads are simulated.

See how they are doing:
  ${page}
  npx kubellows status --address ${address}
  ${call("NodeGroups")}

Ask why a pod has no node:
  npx kubellows explain pod ${NAMESPACE}/${podNameOf(WAITING_POD)} --address ${address}

${explanation.replace(/^(?=.)/gm, "    ")}
Ask for two GPU machines, and watch them boot:
  ${call("NodeGroupIncreaseSize", { id: "gpu", delta: 2 })}
  ${call("NodeGroupNodes", { id: "gpu" })}

Scale down again, by one of those two:
  ${call("NodeGroupDeleteNodes", { id: "gpu", nodes: [{ providerID: "ID" }] }).replace('"ID"', () => `"'"$(${firstMachine})"'"`)}

Run into the batch group's quota of four:
  ${call("NodeGroupIncreaseSize", { id: "batch", delta: 5 })}
  ${call("NodeGroupNodes", { id: "batch" })}

See what happened, and what it cost:
  npx kubellows history --address ${address}
  npx kubellows report --address ${address}

Ctrl-C stops the demo and removes its state.
`;
}
