import type { V1Node } from "@kubernetes/client-node";
import { hasStatus, ignoreNotFound } from "../../../cluster/api/kube-error.js";
import { nodeWriter } from "../../../cluster/nodes/node-writer.js";
import { watchResource, type ResourceWatch } from "../../../cluster/watch/watch.js";
import type { DriverGroup } from "../../contract.js";
import { STRATEGIC_MERGE, type KubeletContext } from "./kubelet-context.js";
import {
  csiNode,
  HANG_ANNOTATION,
  newNode,
  nodeLease,
  readyStatus,
  seenNodeOf,
  silentStatus,
  type SeenNode,
} from "./node-objects.js";
import type { MachineSpec } from "./schemas.js";
import { hangsAt, isRunning, type SimulatedMachine } from "./simulated-machine.js";
import { WorkQueue } from "./work-queue.js";

const NODE_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
const CSI_NODES = "/apis/storage.k8s.io/v1/csinodes";

/** What the kubelet of one boot remembers. */
interface Kubelet {
  readonly bootId: string;
  /** Like a real one it registers once, so a Node that someone deletes stays deleted. */
  registered: boolean;
  /** Its Node has been seen Ready, and its pods were told. */
  up: boolean;
  /** It found its Node given up for lost. */
  wasSilent: boolean;
  renewAt: number;
  hasCsiNode: boolean;
}

/** Registers the Nodes of running machines and keeps them Ready. It deletes none. */
export class NodeKeeper {
  readonly #context: KubeletContext;
  readonly #onUp: (name: string, afterSilence: boolean) => void;
  readonly #queue: WorkQueue;
  readonly #nodes: ResourceWatch<SeenNode>;
  readonly #kubelets = new Map<string, Kubelet>();
  #synced = false;

  constructor(context: KubeletContext, onUp: (name: string, afterSilence: boolean) => void) {
    const { cloud, client, clock, log, onError } = context;
    this.#context = context;
    this.#onUp = onUp;
    this.#queue = new WorkQueue(clock, (name, signal) => this.#reconcile(name, signal), onError);
    this.#nodes = watchResource<V1Node, SeenNode>({
      client,
      clock,
      log,
      path: "/api/v1/nodes",
      slim: seenNodeOf,
      onChange: (name) => this.#queue.add(name),
      onHealth: () => {
        if (this.#synced || this.#nodes.health.state !== "fresh") return;
        this.#synced = true;
        this.#visitAll();
      },
    });
    cloud.changes.add((name) => (name === undefined ? this.#visitAll() : this.#queue.add(name)));
  }

  /** Whether the Node is this driver's own and its machine runs. */
  isUp(name: string): boolean {
    const kubelet = this.#kubelets.get(name);
    return kubelet?.up === true && kubelet.bootId === this.#context.cloud.machine(name)?.bootId;
  }

  async stop(): Promise<void> {
    this.#nodes.stop();
    await this.#queue.stop();
  }

  #visitAll(): void {
    const { cloud } = this.#context;
    for (const scope of cloud.scopes()) for (const name of cloud.machinesOf(scope).keys()) this.#queue.add(name);
    for (const [name, node] of this.#nodes.records) if (this.#owns(node)) this.#queue.add(name);
  }

  #owns({ groupKey }: SeenNode): boolean {
    return groupKey !== undefined && this.#context.cloud.group(groupKey) !== undefined;
  }

  async #reconcile(name: string, signal: AbortSignal): Promise<number | undefined> {
    if (!this.#synced) return undefined;
    const { cloud, clock } = this.#context;
    // Or a former leader would report the machines of the next one as off.
    cloud.refresh();
    const now = clock.now();
    const machine = cloud.machine(name);
    const group = machine && cloud.group(machine.groupKey);
    const node = this.#nodes.records.get(name);

    if (!machine || !group || !reports(machine, group, node, now)) {
      if (machine) this.#kubeletOf(machine).up = false;
      else this.#kubelets.delete(name);
      if (node?.ready === "True" && this.#owns(node)) await this.#report(name, node, silentStatus(now), signal);
      return machine && machine.bootedAt > now ? machine.bootedAt : undefined;
    }

    const kubelet = this.#kubeletOf(machine);
    if (node && this.#owns(node)) {
      const renewAt = await this.#keepReady(kubelet, machine, group, node, signal);
      await this.#ensureCsiNode(kubelet, name, node, signal);
      return Math.min(
        renewAt,
        node.bootId === machine.bootId ? hangsAt(machine) : Infinity,
        await this.#liftStartupTaints(machine, group, node),
      );
    }
    kubelet.up = false;
    if (node) this.#context.log.warn({ node: name }, "a simulated machine cannot join: its name is another Node's");
    else if (!kubelet.registered) await this.#register(kubelet, machine, group, signal);
    return undefined;
  }

  #kubeletOf({ name, bootId }: SimulatedMachine): Kubelet {
    const known = this.#kubelets.get(name);
    if (known?.bootId === bootId) return known;
    const kubelet = { bootId, registered: false, up: false, wasSilent: false, renewAt: 0, hasCsiNode: false };
    this.#kubelets.set(name, kubelet);
    return kubelet;
  }

  async #register(
    kubelet: Kubelet,
    machine: SimulatedMachine,
    group: DriverGroup<MachineSpec>,
    signal: AbortSignal,
  ): Promise<void> {
    const { cloud, client, clock } = this.#context;
    const body = newNode(machine, group, clock.now());
    try {
      await cloud.whileRegistering(
        machine.name,
        client.request({ method: "POST", path: "/api/v1/nodes", body, signal }),
      );
    } catch (error) {
      // The watch will show whose it is.
      if (!hasStatus(error, 409)) throw error;
    }
    kubelet.registered = true;
  }

  async #keepReady(
    kubelet: Kubelet,
    machine: SimulatedMachine,
    group: DriverGroup<MachineSpec>,
    node: SeenNode,
    signal: AbortSignal,
  ): Promise<number> {
    const { client, clock, options } = this.#context;
    const { name } = machine;
    kubelet.registered = true;
    // Ready=False within one boot is somebody's experiment, and stays.
    const mustReport = node.bootId !== machine.bootId || node.ready === "Unknown";
    if (mustReport) {
      // Before the new boot id shows, or the annotation would count for this boot too.
      if (node.hang !== undefined)
        await nodeWriter(client).update({ name, ...node }, { annotations: { [HANG_ANNOTATION]: null } });
      kubelet.up = false;
      kubelet.wasSilent = true;
      await this.#report(name, node, readyStatus(machine, group, clock.now()), signal);
    } else if (!kubelet.up) {
      kubelet.up = true;
      this.#onUp(name, kubelet.wasSilent);
    }
    if (mustReport || clock.now() >= kubelet.renewAt) {
      await this.#apply(`${NODE_LEASES}/${name}`, nodeLease(name, node.uid, clock.now()), signal);
      // The jitter spreads out machines that booted together.
      kubelet.renewAt = clock.now() + options.heartbeatInterval * (1 - Math.random() / 4);
    }
    return kubelet.renewAt;
  }

  async #ensureCsiNode(kubelet: Kubelet, name: string, { uid }: SeenNode, signal: AbortSignal): Promise<void> {
    if (kubelet.hasCsiNode) return;
    await this.#apply(`${CSI_NODES}/${name}`, csiNode(name, uid), signal).catch((error: unknown) => {
      // Most autoscalers do without it, so a role that lacks the right must not cost a retry for each Node.
      if (!hasStatus(error, 403)) throw error;
      this.#context.onError(error);
    });
    kubelet.hasCsiNode = true;
  }

  /** Plays the daemons that lift them. Resolves to the time at which they are due. */
  async #liftStartupTaints(
    { name, bootedAt }: SimulatedMachine,
    { machine, template }: DriverGroup<MachineSpec>,
    { uid, taintKeys }: SeenNode,
  ): Promise<number> {
    const { client, clock, options } = this.#context;
    const removeTaintKeys = taintKeys.filter((key) => template.startupTaints?.some((taint) => taint.key === key));
    if (removeTaintKeys.length === 0) return Infinity;
    const dueAt = bootedAt + (machine.startupDelay ?? options.startupDelay);
    if (clock.now() < dueAt) return dueAt;
    await nodeWriter(client).update({ name, uid }, { removeTaintKeys });
    return Infinity;
  }

  async #apply(path: string, body: object, signal: AbortSignal): Promise<void> {
    const query = { fieldManager: "kubellows-simulated", force: true };
    const contentType = "application/apply-patch+yaml";
    await this.#context.client.request({ method: "PATCH", path, query, contentType, body, signal });
  }

  async #report(name: string, { uid }: SeenNode, status: object, signal: AbortSignal): Promise<void> {
    const path = `/api/v1/nodes/${name}/status`;
    // With the UID, it cannot change a later Node of the same name.
    const body = { metadata: { uid }, status };
    await this.#context.client
      .request({ method: "PATCH", path, contentType: STRATEGIC_MERGE, body, signal })
      .catch(ignoreNotFound);
  }
}

/** Whether the machine's kubelet is at work. */
function reports(
  machine: SimulatedMachine,
  group: DriverGroup<MachineSpec>,
  node: SeenNode | undefined,
  now: number,
): boolean {
  // It comes up before it hangs, however short the time.
  const hasReported = node?.bootId === machine.bootId;
  const hangs = node?.hang === "forever" || (hasReported && (node.hang !== undefined || now >= hangsAt(machine)));
  return (machine.joins ?? group.machine.joins) && isRunning(machine, now) && !hangs;
}
