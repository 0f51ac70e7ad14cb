import { Collection } from "./collection.js";
import { firstMachines, machineOf, nodeJson, patchedNode } from "./nodes.js";
import { appOf, namespaceOf, newPod, podJson } from "./pods.js";

const PODS_PER_WORKLOAD = 50;
const CRASHING_ONE_IN = 499;
// A kubelet with nothing new to say posts its Node's status this often.
const HEARTBEAT_MS = 5 * 60_000;
// Replacements that are under way together. At 500 events a second, a pod spends half a second in each stage.
const REPLACEMENTS_AT_ONCE = 250;

const now = () => new Date().toISOString().replace(/\.\d+/, "");
const pick = (items) => items[Math.floor(Math.random() * items.length)];

/** Calls `step` this many times a second, evenly spread. Returns a function that ends it. */
function atRate(perSecond, step) {
  const startedAt = performance.now();
  let done = 0;
  const timer = setInterval(() => {
    for (; done < ((performance.now() - startedAt) * perSecond) / 1000; done++) step();
  }, 1000 / perSecond);
  return () => clearInterval(timer);
}

/** Machines, their Nodes and the pods on them. */
export class Cluster {
  nodes = new Collection(nodeJson);
  pods = new Collection(podJson);
  budgets = new Collection((budget, resourceVersion) =>
    JSON.stringify({ ...budget, metadata: { ...budget.metadata, resourceVersion } }),
  );
  podEvents = 0;
  evictions = 0;
  #podsPerNode;
  #workloads;
  /** Maps from name to machine, by group. */
  #machines = new Map();
  #nodeNames = [];
  #podsByNode = new Map();
  /** The current revision and the pods' names, by workload. */
  #revisions = [];
  #podsByWorkload = [];
  #rollouts = this.#outdatedPods();
  #lanes = Array.from({ length: REPLACEMENTS_AT_ONCE }, () => this.#replacements());
  #stopPodEvents;

  constructor({ nodes, groups, pods, workloads = Math.ceil(pods / PODS_PER_WORKLOAD) }) {
    this.#podsPerNode = pods / nodes;
    this.#workloads = workloads;
    for (const machine of firstMachines({ nodes, groups })) {
      this.nodes.objects.set(machine.name, { machine });
      if (machine.group) this.#addMachine(machine);
    }
    for (let i = 0; i < pods; i++) {
      const workload = Math.floor(i / PODS_PER_WORKLOAD);
      // A prime stride, so that a list does not run through the Nodes in order.
      const pod = newPod({ workload, nodeName: this.#nodeNames[(i * 7919) % nodes] });
      if (i % CRASHING_ONE_IN === 0) Object.assign(pod, { stage: "crashing", changedAt: now() });
      this.pods.objects.set(pod.name, pod);
      this.#index(pod);
    }
    for (let workload = 0; workload < this.#workloads; workload += 3) {
      this.budgets.objects.set(workload, {
        metadata: { name: appOf(workload), namespace: namespaceOf(workload), generation: 1 },
        spec: { maxUnavailable: 5, selector: { matchLabels: { "app.kubernetes.io/name": appOf(workload) } } },
        status: { observedGeneration: 1, disruptionsAllowed: 5, currentHealthy: 50, expectedPods: 50 },
      });
    }
    atRate((nodes * 1000) / HEARTBEAT_MS, () => {
      const node = this.nodes.objects.get(pick(this.#nodeNames));
      this.nodes.put(node.machine.name, { ...node, heartbeatAt: now() });
    });
  }

  machinesOf(group) {
    return [...(this.#machines.get(group)?.values() ?? [])];
  }

  podNamesOn(nodeName) {
    return this.#podsByNode.get(nodeName) ?? [];
  }

  /** The machine's Node registers at once, and has its share of pods. */
  createMachine(group, name, isBooting) {
    if (this.#machines.get(group)?.has(name)) return;
    const machine = machineOf(group, name);
    this.#addMachine(machine);
    this.nodes.put(name, { machine, createdAt: now(), isBooting });
    for (let i = 0; i < this.#podsPerNode; i++) {
      this.#putPod(this.#newPod(Math.floor(Math.random() * this.#workloads), name), "ready");
    }
  }

  makeReady(name) {
    this.nodes.put(name, { ...this.nodes.objects.get(name), isBooting: false, heartbeatAt: now() });
  }

  patchNode(name, patch) {
    if (this.nodes.objects.has(name)) this.nodes.put(name, patchedNode(this.nodes.objects.get(name), patch));
  }

  /** Returns whether there was such a pod. Nothing takes its place, since each new Node comes with pods. */
  evict(name) {
    const pod = this.pods.objects.get(name);
    if (!pod) return false;
    this.evictions++;
    this.#removePod(pod);
    return true;
  }

  /** Its pods go with it. Its Node stays, for kubellows to delete. */
  deleteMachine(group, name) {
    if (!this.#machines.get(group)?.delete(name)) return;
    this.#nodeNames.splice(this.#nodeNames.indexOf(name), 1);
    for (const podName of this.#podsByNode.get(name)) this.#removePod(this.pods.objects.get(podName));
    this.#podsByNode.delete(name);
  }

  /** Rolls out one Deployment after another, each event changing something that kubellows keeps. */
  setPodEventRate(perSecond) {
    this.#stopPodEvents?.();
    if (perSecond === 0) return;
    this.#stopPodEvents = atRate(perSecond, () => this.#lanes[this.podEvents++ % REPLACEMENTS_AT_ONCE].next());
  }

  /** Puts a crash-looping pod of a new workload into the group, and returns the workload's name. */
  failPod(group) {
    const pod = this.#newPod(this.#workloads + this.pods.objects.size + this.podEvents, this.machinesOf(group)[0].name);
    this.#putPod(pod, "crashing");
    return `${pod.namespace}/${pod.app}`;
  }

  *#outdatedPods() {
    for (let workload = 0; ; workload = (workload + 1) % this.#workloads) {
      this.#revisions[workload] = (this.#revisions[workload] ?? 0) + 1;
      yield* [...this.#podsByWorkload[workload]];
    }
  }

  *#replacements() {
    for (;;) {
      const old = this.pods.objects.get(this.#rollouts.next().value);
      if (old?.stage !== "ready") continue;
      yield this.#putPod(old, "terminating");
      const pod = this.#newPod(old.workload, old.nodeName);
      yield this.#putPod(pod, "unscheduled");
      yield this.#removePod(old);
      for (const stage of ["creating", "started", "ready"]) yield this.#putPod(pod, stage);
    }
  }

  #newPod(workload, nodeName) {
    return newPod({ workload, nodeName, revision: this.#revisions[workload], createdAt: now() });
  }

  #putPod(pod, stage) {
    if (!this.#podsByNode.has(pod.nodeName)) return;
    this.#index(pod);
    this.pods.put(pod.name, { ...pod, stage, changedAt: now() });
  }

  #index({ name, nodeName, workload }) {
    this.#podsByNode.get(nodeName).add(name);
    (this.#podsByWorkload[workload] ??= new Set()).add(name);
  }

  #removePod({ name, nodeName, workload }) {
    this.#podsByNode.get(nodeName)?.delete(name);
    this.#podsByWorkload[workload].delete(name);
    this.pods.remove(name);
  }

  #addMachine(machine) {
    const { group, name } = machine;
    this.#machines.set(group, (this.#machines.get(group) ?? new Map()).set(name, machine));
    this.#nodeNames.push(name);
    this.#podsByNode.set(name, new Set());
  }
}
