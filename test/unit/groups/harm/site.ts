import type { NodeRecord } from "../../../../src/cluster/types.js";
import { MINUTE, type Lab } from "../lab/lab.js";
import type { TrueMachine } from "../lab/test-cloud.js";
import type { Setup } from "./script.js";

export const FOREIGN_NODE = "db";
const FOREIGN_UUID = "01020304-0506-0708-090a-000000000000";
const REPORT_EVERY_MS = 5 * MINUTE;

/** The kubelets of the lab's machines, and a Node that is nobody's. It knows which Node is really whose. */
export class Site {
  /** While it is set, listings are empty and no kubelet reports. */
  isDark = false;
  /** Machines whose kubelet is silent, with the last boot in which it is. */
  readonly hung = new Map<string, number>();
  readonly #registered = new Set<string>();

  constructor(
    private readonly lab: Lab,
    private readonly setup: Setup,
  ) {
    const { cloud, cluster } = lab;
    cloud.describe = (machine) => ({
      systemUuid: this.#uuidOf(machine),
      ...(setup.link === "uuid" && { providerId: undefined }),
    });
    cluster.register(FOREIGN_NODE, {
      systemUuid: FOREIGN_UUID,
      bootId: "1",
      createdAt: 0,
      taints: [{ key: "db", effect: "NoSchedule" }],
    });
    cluster.pods.fateOn = (node) => {
      const { image } = this.machineOf(node) ?? {};
      return image === "crashes" || image === "stays-unready" ? image : undefined;
    };
  }

  nodeOf(machine: TrueMachine) {
    return this.lab.cluster.nodes.get(this.#nodeNameOf(machine));
  }

  machineOf({ name }: Pick<NodeRecord, "name">) {
    return this.lab.cloud.machines.find((machine) => this.#nodeNameOf(machine) === name);
  }

  bootOf({ id, boots }: TrueMachine) {
    return `${id}/${boots}`;
  }

  run() {
    const { clock, cloud, cluster } = this.lab;
    const silent = new Set(cluster.nodes.keys());
    silent.delete(FOREIGN_NODE);
    for (const machine of cloud.machines) {
      const isHung = machine.boots <= (this.hung.get(machine.id) ?? 0);
      if (this.isDark || isHung || cloud.stateOf(machine) !== "running" || machine.image === "never-joins") continue;
      const name = this.#nodeNameOf(machine);
      const node = this.nodeOf(machine);
      const bootId = this.bootOf(machine);
      const reportStamp = `${bootId}/${Math.floor(clock.now() / REPORT_EVERY_MS)}`;
      const report = { ready: "True", bootId, reportStamp } as const;
      silent.delete(name);
      // A kubelet registers once in each boot.
      if (!node && !this.#registered.has(bootId)) cluster.register(name, { ...report, ...this.#identityOf(machine) });
      else if (node && (node.ready !== "True" || node.reportStamp !== reportStamp)) cluster.change(name, report);
      this.#registered.add(bootId);
    }
    for (const name of silent)
      if (cluster.nodes.get(name)!.ready === "True") cluster.change(name, { ready: "Unknown" });
    cluster.pods.run();
  }

  #nodeNameOf({ name, id }: TrueMachine) {
    return this.setup.link === "name" ? name : `node-${id}`;
  }

  #uuidOf({ id }: TrueMachine) {
    const { clones, link } = this.setup;
    // Nothing could find a Node that has only a UUID, and shares that.
    const isClone = link !== "uuid" && (clones === "all" || (clones === "first" && id === "1"));
    return isClone ? FOREIGN_UUID : `01020304-0506-0708-090a-${id.padStart(12, "0")}`;
  }

  #identityOf(machine: TrueMachine) {
    const providerId = { name: `k3s://${machine.name}`, id: `test://${machine.id}`, uuid: "" }[this.setup.link];
    const systemUuid = this.#uuidOf(machine).replace("01020304-0506-0708", "04030201-0605-0807");
    return { providerId, systemUuid, addresses: machine.address === undefined ? [] : [machine.address] };
  }
}
