import { expect } from "@jest/globals";
import type { GroupConfig } from "../../../../src/config/types.js";
import type { DriverKind } from "../../../../src/drivers/contract.js";
import { DriverError } from "../../../../src/drivers/driver-error.js";
import type { MemberView, NodeToDelete } from "../../../../src/groups/types.js";
import { sleep } from "../../../../src/support/clock.js";
import {
  HOLD_ANNOTATION,
  OWN_MARKS_ANNOTATION,
  REMOVE_ANNOTATION,
  REPLACE_ANNOTATION,
  TO_BE_DELETED_TAINT,
} from "../../../../src/support/node-marks.js";
import { image, marksOn, repairing, replacing } from "../lab/fleet.js";
import { addressPool, drained, fake, Lab, MINUTE, never, SECOND } from "../lab/lab.js";
import { Auditor } from "./auditor.js";
import type { Fault, Script, Step } from "./script.js";
import { FOREIGN_NODE, Site } from "./site.js";

const TIMEOUT_MS = 20 * SECOND;
const LAG_MS = 4 * SECOND;
const TOMBSTONE_MS = 10 * MINUTE;
const STANDING_SIZE = 3;
const GROUP_IDS = ["workers", "other", "renamed"];
const ANNOTATIONS = { replace: REPLACE_ANNOTATION, remove: REMOVE_ANNOTATION, hold: HOLD_ANNOTATION };
const FAULT_STEPS = [
  "watch",
  "restart",
  "clock",
  "renameDriver",
  "hang",
  "liftTaints",
  "reboot",
  "restore",
  "restoreBackUp",
  "outage",
  "reload",
  "move",
];

const pick = <Item>(items: readonly Item[], index: number): Item | undefined => items[index % items.length];

/** Plays the autoscaler, operators and every kind of fault against the engine, while the auditor watches. */
export class Trial {
  readonly lab: Lab;
  /** How many faults have struck. */
  faults = 0;
  readonly #site: Site;
  readonly #auditor: Auditor;
  readonly #queued: Record<"list" | "change" | "store" | "cluster", (Fault | undefined)[]> = {
    list: [],
    change: [],
    store: [],
    cluster: [],
  };
  readonly #backups: Map<string, string>[] = [new Map()];
  readonly #paused = new Set<string>();
  #otherId?: string = "other";
  #image = "v1";
  #namedBackup = new Map<string, string>();
  #darkSince?: number;
  #wasDarkForLong = false;
  #pausedSince?: number;
  #wasPausedForLong = false;
  #holds = 0;
  #isElsewhere = false;
  #listingLied = false;

  constructor(
    readonly kind: DriverKind,
    readonly isStanding: boolean,
    readonly script: Script,
  ) {
    const identity = { name: "lab", use: "module", digest: "1" };
    const lab = (this.lab = new Lab({
      kind,
      linked: true,
      driver: { identity, timeoutMs: TIMEOUT_MS, listLagMs: LAG_MS, concurrency: 3, pollIntervalMs: 20 * SECOND },
    }));
    const { cloud } = lab;
    cloud.lagMs = LAG_MS;
    if (kind === "pool")
      for (const host of cloud.addHosts(..."abcdefghi")) host.group = host.name > "f" ? "other" : "workers";
    this.#site = new Site(lab, script.setup);
    this.#auditor = new Auditor(lab, this.#site, script.setup);
    cloud.intercept = (operation, subject, apply, group) => this.#callDriver(operation, subject, apply, group);
    lab.interceptCluster = (apply) => this.#inject(this.#queued.cluster.shift(), "cluster", apply);
    lab.interceptSave = (apply) =>
      this.#inject(this.#queued.store.shift(), "save", () => (apply(), this.#backups.push(new Map(lab.stored))));
    lab.options.groups = this.#groups();
  }

  async run() {
    const { lab } = this;
    await lab.start();
    await this.#wait(20 * SECOND);
    for (let index = 0; index < 2; index++) await this.#play({ type: "pod", index });
    for (const step of this.script.steps) {
      if (!lab.isRunning) await lab.start();
      if (FAULT_STEPS.includes(step.type)) this.faults += 1;
      await this.#play(step);
      this.#audit();
    }
    await this.#settle();
  }

  #groups(ids = this.isStanding ? ["workers"] : ["workers", this.#otherId ?? []].flat()): Partial<GroupConfig>[] {
    const { hasPolicies, hasAddresses, maxSurge, maxUnavailable, forcesDrains } = this.script.setup;
    const budget = { maxSurge: { count: maxSurge }, maxUnavailable: { count: maxSurge === 0 ? 1 : maxUnavailable } };
    return ids.map((id) => ({
      id,
      ...image(this.#image),
      minSize: this.isStanding ? STANDING_SIZE : id === "workers" ? 2 : 0,
      maxSize: this.isStanding ? STANDING_SIZE : 5,
      paused: this.#paused.has(id),
      provisionTimeoutMs: 2 * MINUTE,
      vanishGraceMs: MINUTE,
      hostCooldownMs: MINUTE,
      tombstoneTtlMs: TOMBSTONE_MS,
      replace: replacing({ ...budget, outdated: hasPolicies, drainTimeoutMs: forcesDrains ? MINUTE : undefined }),
      repair: hasPolicies ? repairing({ afterMs: 30 * SECOND }) : undefined,
      addresses:
        hasAddresses && this.kind === "machines" ? addressPool(`192.0.${GROUP_IDS.indexOf(id)}.8/29`) : undefined,
    }));
  }

  #reload(groups = this.#groups()) {
    this.lab.options.groups = groups;
    if (this.lab.isRunning) this.lab.configure(groups);
  }

  async #play(step: Step) {
    const { lab } = this;
    const { cloud, cluster, engine } = lab;
    const site = this.#site;
    const nodes = [...cluster.nodes.values()].filter(({ name }) => name !== FOREIGN_NODE);
    const open = nodes.filter(
      ({ ready, taints, unschedulable }) => ready === "True" && !unschedulable && taints.length === 0,
    );
    const running = cloud.machines.filter(({ startedAt }) => startedAt !== undefined);
    const members = "group" in step ? (lab.view(step.group)?.members ?? []) : [];
    switch (step.type) {
      case "wait":
        return this.#wait(step.durationMs);
      case "increase":
        return this.#request(engine.increaseSize(step.group, step.delta, {}));
      case "decrease":
        this.#auditor.cancelled.add(step.group);
        return this.#request(engine.decreaseTargetSize(step.group, -step.delta, {}));
      case "scaleDown":
        return this.#scaleDown(
          step.group,
          pick(
            members.filter(({ nodeName }) => nodeName),
            step.index,
          ),
          step.givesUp,
        );
      case "deleteUnregistered":
        return this.#deleteFake(step.group, pick(members, step.index));
      case "liftTaints":
        for (const { name } of nodes) this.#liftTaint(name);
        return;
      case "pod": {
        const node = pick(open, step.index);
        await lab.pass(1);
        return void (node && cluster.nodes.get(node.name) === node && cluster.pods.place(node.name, "web"));
      }
      case "podsEverywhere":
        await lab.pass(1);
        for (const node of open) if (cluster.nodes.get(node.name) === node) cluster.pods.place(node.name, "web");
        return;
      case "backUp":
        return void (this.#namedBackup = new Map(lab.stored));
      case "restoreBackUp":
        return this.#restore(this.#namedBackup);
      case "budget":
        return void Object.assign(cluster.pods.workloads.get("web") ?? {}, { maxUnavailable: step.maxUnavailable });
      case "annotate": {
        const node = pick(nodes, step.index);
        this.#auditor.hadRequest = true;
        // A successor that is held stays, even if its replacement is undone.
        if (step.request === "hold") this.#holds += 1;
        return node && cluster.annotate(node.name, { [ANNOTATIONS[step.request]]: step.isSet ? "why not" : null });
      }
      case "cordon":
        return this.#cordon(pick(open, step.index)?.name);
      case "hang": {
        const machine = pick(running, step.index);
        return void (machine && site.hung.set(machine.id, step.isCurable ? machine.boots : Infinity));
      }
      case "reboot":
      case "switchOn": {
        const machine = pick(
          step.type === "reboot" ? running : cloud.machines.filter((each) => !running.includes(each)),
          step.index,
        );
        if (machine && !this.isStanding)
          Object.assign(machine, { startedAt: lab.clock.now(), boots: machine.boots + 1 });
        return;
      }
      case "image":
        this.#image = step.image;
        return this.#reload();
      case "pause":
        this.#paused[step.paused ? "add" : "delete"](step.group);
        return this.#reload();
      case "reload":
        this.#otherId = step.otherId;
        return this.#reload();
      case "driverFault":
        return void this.#queued[step.on].push(...Array(step.skip), ...Array(step.count).fill(step.fault));
      case "storeFault":
      case "clusterFault":
        return void this.#queued[step.type === "storeFault" ? "store" : "cluster"].push(
          ...Array(step.skip),
          step.fault,
        );
      case "watch":
        return cluster.setStale(step.stale);
      case "clock":
        return void (lab.clock.wallStepMs = step.hours * 60 * MINUTE);
      case "renameDriver":
        lab.options.driver!.identity = { ...lab.options.driver!.identity!, name: `lab-${this.faults}` };
        return lab.start();
      case "restart":
        if (step.isGraceful) await lab.stop();
        return lab.start();
      case "restore":
        return this.#restore(this.#backups.at(-1 - (step.index % this.#backups.length))!);
      case "outage":
        this.#setDark(step.isOn);
        return step.isOn && this.#wait(step.durationMs);
      case "move":
        return this.#move();
    }
  }

  /** Resolves once the engine has answered or has been killed. False if it refused. */
  async #request(request: Promise<void>) {
    let outcome: boolean | undefined;
    void request.then(
      () => (outcome = true),
      () => (outcome = false),
    );
    await this.lab.pass(0);
    while (outcome === undefined && this.lab.isRunning) await this.lab.pass(SECOND);
    return outcome;
  }

  /** As the autoscaler does it, but for the evictions: only pods that come later are the auditor's concern. */
  async #scaleDown(group: string, member: MemberView | undefined, givesUp: boolean) {
    const { lab } = this;
    const node = lab.cluster.nodes.get(member?.nodeName ?? "");
    if (!member || !node || lab.cluster.isStale) return;
    const machine = this.#site.machineOf(node);
    lab.cluster.change(node.name, {
      unschedulable: true,
      taints: [
        ...node.taints.filter(({ key }) => key !== TO_BE_DELETED_TAINT),
        { key: TO_BE_DELETED_TAINT, effect: "NoSchedule" },
      ],
    });
    const ask = () =>
      machine &&
      this.#auditor.drained.set(machine.id, {
        at: lab.clock.now(),
        boot: lab.cluster.nodes.get(node.name)?.bootId ?? "",
      });
    ask();
    this.#auditor.inOutage.clear();
    const call = new AbortController();
    if (givesUp) this.#queued.store.unshift("slow");
    if (givesUp) lab.clock.after(SECOND, () => call.abort());
    const nodes: NodeToDelete[] = [{ ...drained(member), providerId: node.providerId }];
    if (!(await this.#request(lab.engine.deleteNodes(group, nodes, call)))) this.#liftTaint(node.name);
  }

  async #deleteFake(group: string, member: MemberView | undefined) {
    this.#auditor.cancelled.add(group);
    if (member) await this.#request(this.lab.engine.deleteNodes(group, [fake(member)], {}));
  }

  #liftTaint(name: string) {
    const { taints = [], ready } = this.lab.cluster.nodes.get(name) ?? {};
    if (ready !== "True" || !taints.some(({ key }) => key === TO_BE_DELETED_TAINT)) return;
    this.lab.cluster.change(name, {
      taints: taints.filter(({ key }) => key !== TO_BE_DELETED_TAINT),
      unschedulable: this.#auditor.cordoned.has(name),
    });
  }

  /** A cordon counts once kubellows has had a moment in which it could see it. */
  async #cordon(name: string | undefined) {
    const { lab } = this;
    const isCalm = () =>
      lab.isRunning &&
      !lab.cluster.isStale &&
      this.#paused.size === 0 &&
      Object.values(this.#queued).every(({ length }) => length === 0);
    const isMember = () =>
      lab.view().members.some(({ nodeName, phase, retiring }) => nodeName === name && phase === "joined" && !retiring);
    if (name === undefined || !isCalm() || !isMember()) return;
    lab.cluster.change(name, { unschedulable: true });
    await lab.pass(TIMEOUT_MS + SECOND);
    this.#auditor.cordoned.add(name);
  }

  async #restore(backup: Map<string, string>) {
    const { lab } = this;
    lab.kill();
    lab.stored.clear();
    for (const [id, text] of backup) lab.stored.set(id, text);
    this.#auditor.wasRestored = true;
    this.#auditor.inOutage.clear();
    await lab.start();
  }

  #setDark(isDark: boolean) {
    const { inOutage } = this.#auditor;
    const atWork = this.lab
      .view()
      .members.filter(({ nodeReady, phase, retiring }) => nodeReady && phase === "joined" && !retiring);
    const isWhole = atWork.length > 1 && atWork.length === this.lab.members.length && !this.#auditor.hadRequest;
    if (isDark && !this.#site.isDark && isWhole) for (const { nodeName } of atWork) inOutage.add(nodeName!);
    if (!isDark) inOutage.clear();
    this.#site.isDark = isDark;
    this.#darkSince = isDark ? (this.#darkSince ?? this.lab.clock.now()) : undefined;
    this.#listingLied ||= isDark;
  }

  /** Starts the groups that have members with a driver that leads somewhere else, and then goes back. */
  async #move() {
    const { lab } = this;
    const { identity } = lab.options.driver!;
    lab.kill();
    const ids = this.#groups()
      .map(({ id }) => id!)
      .filter((id) => {
        const { backend, members = [] } = JSON.parse(lab.stored.get(id) ?? "{}");
        return backend && members.length > 0;
      });
    if (ids.length === 0) return;
    this.#isElsewhere = true;
    lab.options.driver!.identity = { name: "elsewhere", use: "module", digest: "2" };
    this.#reload(this.#groups(ids));
    await this.#wait(30 * SECOND);
    lab.kill();
    this.#isElsewhere = false;
    lab.options.driver!.identity = identity;
    this.#reload();
  }

  #callDriver(operation: string, subject: string, apply: () => unknown, group: string) {
    const { cloud } = this.lab;
    const auditor = this.#auditor;
    const empty = this.kind === "scaling-group" ? { desiredSize: 0, machines: [] } : [];
    if (operation === "list")
      return this.#inject(
        this.#queued.list.shift(),
        operation,
        this.#site.isDark || this.#isElsewhere ? () => empty : apply,
        empty,
      );
    auditor.check(!this.#isElsewhere, `${operation} went to another backend`);
    if (operation === "resize" && !this.#auditor.wasRestored) {
      const atWork = cloud
        .inGroup(group)
        .filter((machine) => this.#site.nodeOf(machine)?.labels["kubellows.dev/group"]);
      auditor.check(
        Number(subject) >= atWork.length,
        `${group} was resized to ${subject}, with ${atWork.length} machines at work`,
      );
    }
    return this.#inject(this.#queued.change.shift(), operation, apply, empty);
  }

  async #inject(fault: Fault | undefined, operation: string, apply: () => unknown, empty?: unknown) {
    const { lab } = this;
    if (fault) this.faults += 1;
    if (fault === "error") throw new Error("connection refused");
    if (fault === "shortHold" || fault === "longHold")
      throw new DriverError("unavailable", "later", { retryAfterMs: fault === "shortHold" ? 3 * SECOND : 5 * MINUTE });
    if (fault === "soldOut" && ["create", "powerOn", "resize"].includes(operation))
      throw new DriverError("out-of-capacity", "sold out");
    if (fault === "crashBefore") return (lab.kill(), never());
    if (fault === "hang") return never();
    // Only a create may land after its caller has gone: the contract promises nothing for the others.
    if (fault === "landsLate" && operation === "create") await sleep(lab.clock, 3 * TIMEOUT_MS);
    const result = apply();
    if (fault === "slow") await sleep(lab.clock, TIMEOUT_MS / 4);
    if (fault === "lostReply") throw new Error("connection reset");
    if (fault === "crashAfter") lab.kill();
    this.#listingLied ||= fault === "omits" || fault === "landsLate";
    return fault === "omits" && operation === "list" ? empty : result;
  }

  async #wait(durationMs: number, stepMs = 2 * SECOND) {
    const { lab } = this;
    for (let left = durationMs; left > 0; left -= stepMs) {
      if (!lab.isRunning) await lab.start();
      await lab.pass(Math.min(left, stepMs));
      this.#site.run();
      // The autoscaler's loop.
      for (const { config, members, minSize, targetSize, notLoaded } of lab.isRunning ? lab.engine.views() : []) {
        const mayShrink = notLoaded === undefined && minSize < targetSize;
        this.#auditor.check(!(config.paused && mayShrink), `the autoscaler would drain the paused group ${config.id}`);
        const failed = members.find(({ failure }) => failure);
        if (!failed || config.paused) continue;
        const isNodeLeft = failed.nodeName !== undefined && !this.#site.machineOf({ name: failed.nodeName });
        await (isNodeLeft ? this.#scaleDown(config.id, failed, false) : this.#deleteFake(config.id, failed));
      }
      this.#audit();
    }
  }

  #audit() {
    const { cloud, cluster } = this.lab;
    const { maxSurge, forcesDrains } = this.script.setup;
    const auditor = this.#auditor;
    const addresses = cloud.machines.flatMap(({ address }) => address ?? []);
    this.#wasDarkForLong ||= this.lab.clock.now() > (this.#darkSince ?? Infinity) + TOMBSTONE_MS;
    this.#wasPausedForLong ||= this.lab.clock.now() > (this.#pausedSince ?? Infinity) + TOMBSTONE_MS;
    this.#pausedSince = this.#paused.size > 0 ? (this.#pausedSince ?? this.lab.clock.now()) : undefined;
    // The stated limits: the record is out of date and the listing too, or a vanished machine outlasts its tombstone.
    auditor.check(
      new Set(addresses).size === addresses.length ||
        (this.#auditor.wasRestored && this.#listingLied) ||
        this.#wasDarkForLong,
      "an address is held twice",
    );
    auditor.check(forcesDrains || !cluster.pods.deleted.some(({ wasReady }) => wasReady), "a budget was broken");
    // The minimum refills a member that is removed, or has failed, while its machine is still going.
    const going =
      this.lab.isRunning && !this.#isElsewhere
        ? this.lab.members.filter(({ phase }) => phase === "deleting").length
        : Infinity;
    // If that removal is then taken back, both stay.
    const takenBack = this.lab.events.filter(({ type }) => type === "RemovalCancelled").length;
    const refills = auditor.hadRequest || auditor.cancelled.size > 0 ? going + takenBack : 0;
    const isKnown = this.isStanding && this.lab.view()?.notLoaded === undefined;
    auditor.check(
      !isKnown || cloud.live().length <= STANDING_SIZE + maxSurge + refills + this.#holds,
      `there are ${cloud.live().length} machines`,
    );
    expect(auditor.findings).toEqual([]);
  }

  /** With the faults over and every group back, all must come to rest, and nothing may be left that nobody is told of. */
  async #settle() {
    const { lab } = this;
    const { cloud, cluster } = lab;
    for (const faults of Object.values(this.#queued)) faults.length = 0;
    cluster.setStale(false);
    this.#setDark(false);
    this.#site.hung.clear();
    this.#paused.clear();
    for (const machine of cloud.machines) if (!machine.image?.startsWith("v")) machine.image = "v0";
    for (const workload of cluster.pods.workloads.values()) workload.maxUnavailable = undefined;
    this.#image = "v9";
    const ids = this.isStanding ? ["workers"] : GROUP_IDS;
    this.#reload(this.#groups(ids));
    await this.#wait(30 * SECOND);
    const release = () => {
      // A restore can leave Nodes whose machines are gone. Where status says that they hold a group up, an operator deletes them.
      const isHeldUp = ids.some((id) =>
        /may be its own|missing or unready at once/.test(lab.view(id).stalled?.message ?? ""),
      );
      for (const node of isHeldUp && this.#auditor.wasRestored ? cluster.nodes.values() : []) {
        // The foreign Node has a group's label only within the limit that the auditor states.
        if (node.name === FOREIGN_NODE) cluster.change(node.name, { labels: {} });
        else if (!this.#site.machineOf(node)) cluster.remove(node.name);
      }
      for (const { name, annotations } of cluster.nodes.values()) {
        if (HOLD_ANNOTATION in annotations) cluster.annotate(name, { [HOLD_ANNOTATION]: null });
        if (this.#auditor.cordoned.delete(name)) cluster.change(name, { unschedulable: false });
        // After a restore, the autoscaler's cordon may be taken for an operator's. Status then names the host.
        if (this.#auditor.wasRestored && annotations[OWN_MARKS_ANNOTATION] === "keep-cordon")
          cluster.change(name, { unschedulable: false });
        this.#liftTaint(name);
      }
    };
    for (let round = 0; round < 40; round++) {
      release();
      for (const machine of cloud.machines) if (!machine.image?.startsWith("v")) machine.image = "v0";
      await this.#wait(MINUTE, 4 * SECOND);
      if (this.#unsettled(ids).length === 0) return;
    }
    expect(this.#unsettled(ids)).toEqual([]);
  }

  #unsettled(ids: string[]) {
    const { lab } = this;
    const unmatched = new Set(ids.flatMap((id) => lab.view(id).unmatched.map(({ name }) => name)));
    const strangers = new Set(
      lab.cloud.machines.filter(({ name }) => unmatched.has(name)).map((machine) => this.#site.nodeOf(machine)?.name),
    );
    // A Node whose machine went while its record was lost, or whose tombstone ran out in a pause, is nobody's any more.
    const nodes = [...lab.cluster.nodes.values()].filter(
      (node) =>
        node.name !== FOREIGN_NODE &&
        !strangers.has(node.name) &&
        (!(this.#auditor.wasRestored || this.#wasPausedForLong) || this.#site.machineOf(node)),
    );
    const isInDoubt = ids.some((id) => lab.view(id).members.some(({ trouble }) => trouble?.startsWith("system UUID")));
    const mustBeAnswered = this.isStanding && !isInDoubt;
    const left = ids.flatMap((id) => {
      const { notLoaded, stalled, rollout, members, unmatched, targetSize, minSize } = lab.view(id);
      const live = lab.cloud.inGroup(id).filter(({ startedAt }) => startedAt !== undefined);
      const known = new Set([...members.map(({ machineName }) => machineName), ...unmatched.map(({ name }) => name)]);
      // A member whose Node was deleted in an outage is for the autoscaler to remove.
      const isAtRest = ({ phase, retiring, machineName }: MemberView) =>
        phase === "joined" &&
        (!retiring || retiring.step === "Waiting") &&
        live.some(({ name }) => name === machineName);
      return [
        notLoaded,
        stalled,
        rollout?.reason === "Replacing" ||
        (this.isStanding && !rollout?.message.includes("system UUID") && !(isInDoubt && rollout?.reason === "Outdated"))
          ? rollout
          : undefined,
        ...live.filter(({ name }) => !known.has(name)).map(({ name }) => `${name} has leaked`),
        // With only a UUID to go by and a clock that is wrong, a member can stay in doubt. It is kept, and status says so.
        ...members.filter((member) => !isAtRest(member) && !member.trouble?.startsWith("system UUID")),
        targetSize + unmatched.length < minSize ? `${id} is below its minimum` : undefined,
        this.kind === "scaling-group" && (lab.cloud.sizes[id] ?? 0) !== live.length
          ? `${id} has another size`
          : undefined,
      ];
    });
    return [
      ...left,
      ...nodes
        .flatMap(marksOn)
        .filter((mark) => !/kubellows.dev\/(replace|remove|progress)$/.test(mark) || mustBeAnswered),
    ].filter(Boolean);
  }
}
