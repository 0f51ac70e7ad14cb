import { expect, test } from "@jest/globals";
import fc from "fast-check";
import type { DriverKind } from "../../../src/drivers/contract.js";
import { DriverError } from "../../../src/drivers/driver-error.js";
import type { MemberView } from "../../../src/groups/types.js";
import { sleep } from "../../../src/support/clock.js";
import { step } from "./harm/script.js";
import { drained, fake, Lab, MINUTE, never, SECOND } from "./lab/lab.js";

const SEED = Number(process.env.KUBELLOWS_SEED ?? 20_300_101);
const RUNS = Number(process.env.KUBELLOWS_RUNS ?? 60);
const TIMEOUT_MS = 20 * SECOND;
const LAG_MS = 4 * SECOND;

const FAULTS = ["error", "lostReply", "crashBefore", "crashAfter"] as const;
const DRIVER_FAULTS = [...FAULTS, "slow", "hang", "landsLate", "unavailable", "soldOut", "omits"] as const;
type Fault = (typeof DRIVER_FAULTS)[number];

const upTo = (max: number) => fc.integer({ min: 1, max });
const steps = fc.array(
  fc.oneof(
    step("increase", 4, { delta: upTo(3) }),
    step("decrease", 1, { delta: upTo(3) }),
    step("delete", 3, { index: fc.nat(20), isFake: fc.boolean() }),
    step("repeatDelete", 1, { index: fc.nat(20) }),
    step("wait", 6, { durationMs: fc.constantFrom(1, 30, 300, 2 * SECOND, 8 * SECOND, MINUTE) }),
    step("driverFault", 4, {
      fault: fc.constantFrom(...DRIVER_FAULTS),
      on: fc.constantFrom("list", "change", "change"),
      skip: fc.nat(2),
    }),
    step("storeFault", 2, { fault: fc.constantFrom(...FAULTS), skip: fc.nat(3) }),
    step("machineFails", 1, { index: fc.nat(20) }),
    step("watch", 1, { stale: fc.boolean() }),
    step("restart", 1, {}),
  ),
  { minLength: 5, maxLength: 40, size: "max" },
);
type Step = (typeof steps extends fc.Arbitrary<infer Steps> ? Steps : never)[number];

/** Plays steps against the engine, and keeps its own account of what was asked for and acknowledged. */
class Trial {
  readonly lab: Lab;
  readonly #faults = {
    list: [] as (Fault | undefined)[],
    change: [] as (Fault | undefined)[],
    store: [] as (Fault | undefined)[],
  };
  /** Members whose increase was acknowledged, and those whose removal was. */
  readonly #promised = new Set<string>();
  readonly #removed = new Set<string>();
  /** Members that a request named, acknowledged or not. Only their machines may be destroyed. */
  readonly #named = new Set<string>();
  readonly #joined = new Set<string>();
  readonly #deletes: MemberView[] = [];
  readonly #bootOf = new Map<string, string>();
  readonly #registered = new Set<string>();
  #destroyedSeen = 0;
  #lostSaveReplies = 0;
  /** The sum of the increases that were acknowledged, or whose outcome the caller cannot know. */
  #askedFor = 0;

  constructor(
    readonly kind: DriverKind,
    readonly linked: boolean,
    script: Step[],
  ) {
    const groups = [{ maxSize: 8, provisionTimeoutMs: 3 * MINUTE, hostCooldownMs: 2 * MINUTE }];
    const lab = (this.lab = new Lab({
      kind,
      linked,
      groups,
      driver: { timeoutMs: TIMEOUT_MS, listLagMs: LAG_MS, concurrency: 3 },
    }));
    lab.cloud.lagMs = LAG_MS;
    // Without unique names, one machine a member can be promised only while every create shows within the lag.
    lab.cloud.doubles = !script.some((each) => "fault" in each && ["slow", "landsLate", "omits"].includes(each.fault));
    if (kind === "pool") lab.cloud.addHosts("a", "b", "c", "d", "e");
    lab.cloud.intercept = (operation, _subject, apply) =>
      this.#inject(this.#faults[operation === "list" ? "list" : "change"].shift(), operation, apply);
    lab.interceptSave = (apply) => this.#inject(this.#faults.store.shift(), "save", apply);
  }

  async play(step: Step) {
    const { lab } = this;
    if (!lab.isRunning || step.type === "restart") await lab.start();
    const pick = <Item>(items: readonly Item[], index: number): Item | undefined => items[index % items.length];
    if (step.type === "increase") await this.#increase(step.delta);
    if (step.type === "decrease") await this.#decrease(step.delta);
    if (step.type === "delete") await this.#delete(pick(lab.members, step.index), step.isFake);
    if (step.type === "repeatDelete") await this.#delete(pick(this.#deletes, step.index), true);
    if (step.type === "wait") await this.#wait(step.durationMs);
    if (step.type === "driverFault") this.#faults[step.on].push(...Array(step.skip), step.fault);
    if (step.type === "storeFault") this.#faults.store.push(...Array(step.skip), step.fault);
    if (step.type === "watch") lab.cluster.setStale(step.stale);
    if (step.type === "machineFails") {
      const machine = pick(
        lab.cloud.machines.filter(({ name }) => lab.cluster.nodes.get(name)?.ready === "True"),
        step.index,
      );
      if (machine && this.linked && this.kind !== "pool") machine.listed = { state: "failed" };
    }
    this.#checkAlways();
  }

  /** With the faults over, plays the autoscaler until all is quiet, and compares the engine with the truth. */
  async settle() {
    const { lab } = this;
    for (const faults of Object.values(this.#faults)) faults.length = 0;
    lab.cluster.setStale(false);
    if (!lab.isRunning) await lab.start();
    for (let round = 0; round < 3; round++) {
      await this.#wait(100 * SECOND);
      for (const member of lab.members) if (member.failure) await this.#delete(member, true);
    }
    await this.#wait(MINUTE);
    expect(lab.view().notLoaded).toBeUndefined();
    expect(lab.cloud.live().sort()).toEqual(lab.members.map(({ machineName }) => machineName).sort());
    expect(lab.phases.filter((phase) => phase !== (this.linked ? "joined" : "running"))).toEqual([]);
    if (this.kind === "scaling-group") expect(lab.cloud.desiredSize).toBe(lab.view().targetSize);
    if (this.linked && this.kind !== "pool")
      expect([...lab.cluster.nodes.keys()].sort()).toEqual(lab.cloud.live().sort());
  }

  async #inject(fault: Fault | undefined, operation: string, apply: () => unknown) {
    const { lab } = this;
    if (fault === "error") throw new Error("connection refused");
    if (fault === "unavailable") throw new DriverError("unavailable", "later", { retryAfterMs: 3 * SECOND });
    if (fault === "soldOut" && ["create", "powerOn", "resize"].includes(operation))
      throw new DriverError("out-of-capacity", "sold out");
    if (fault === "crashBefore") return (lab.kill(), never());
    if (fault === "hang") return never();
    // Only a create or a power-on may land after its caller has gone: the contract promises nothing for the others.
    const mayLinger = ["list", "create", "powerOn"].includes(operation);
    if (fault === "slow" && mayLinger) await sleep(lab.clock, TIMEOUT_MS / 2);
    if (fault === "landsLate" && operation === "create") await sleep(lab.clock, 3 * TIMEOUT_MS);
    const result = apply();
    if (fault === "lostReply" && operation === "save") this.#lostSaveReplies += 1;
    if (fault === "lostReply") throw new Error("connection reset");
    if (fault === "crashAfter") lab.kill();
    return fault === "omits" && operation === "list" && this.kind === "machines" ? [] : result;
  }

  /** `unknown` if the process was killed meanwhile, or if the save landed and its reply was lost. */
  async #request(request: Promise<void>) {
    const lostBefore = this.#lostSaveReplies;
    let outcome = "unknown";
    void request.then(
      () => (outcome = "acknowledged"),
      () => (outcome = this.#lostSaveReplies > lostBefore ? "unknown" : "refused"),
    );
    await this.lab.pass(0);
    return outcome;
  }

  async #increase(delta: number) {
    const { lab } = this;
    let after = lab.view();
    const outcome = await this.#request(lab.increase(delta).then(() => void (after = lab.view())));
    if (outcome !== "refused") this.#askedFor += delta;
    if (outcome !== "acknowledged") return;
    const added = after.members.slice(-delta);
    expect(added.map(({ phase }) => phase)).toEqual(Array(delta).fill("requested"));
    expect(after.targetSize).toBeLessThanOrEqual(8);
    for (const { name } of added) this.#promised.add(name);
  }

  async #decrease(delta: number) {
    const { lab } = this;
    const cancellable = lab.members.filter(
      ({ phase, machineState }) => phase !== "joined" && machineState !== "running",
    );
    const before = lab.view();
    let after = before;
    const outcome = await this.#request(lab.decrease(-delta).then(() => void (after = lab.view())));
    const deleting = ({ members }: typeof before) => members.filter(({ phase }) => phase === "deleting");
    const cancelled = deleting(after).filter(({ name }) => !deleting(before).some((member) => member.name === name));
    for (const { name } of outcome === "unknown" ? cancellable : cancelled) this.#named.add(name);
    if (outcome !== "acknowledged") return;
    expect(before.targetSize - after.targetSize).toBeLessThanOrEqual(delta);
    for (const { name } of cancelled) {
      expect(cancellable.map((member) => member.name)).toContain(name);
      this.#removed.add(name);
    }
  }

  async #delete(member: MemberView | undefined, isFake: boolean) {
    if (!member) return;
    const { lab } = this;
    // A placeholder is the one id that is never reused, so a repeat by it must never hit a later member.
    const placeholder = { ...member, instanceId: `kubellows://test/workers/${member.name}` };
    const current = lab.members.find(({ name, phase }) => name === member.name && phase !== "deleting");
    const hasNode = this.kind === "pool" ? current?.joinedAt : lab.cluster.nodes.has(current?.machineName ?? "");
    const isDrained = !isFake && member.instanceState === "running";
    const mustBeSpared = !isDrained && hasNode && !lab.cluster.isStale;
    const outcome = await this.#request(lab.delete(isDrained ? drained(member) : fake(placeholder)));
    if (outcome !== "refused" && !mustBeSpared) this.#named.add(member.name);
    if (outcome !== "acknowledged") return;
    expect(mustBeSpared).toBeFalsy();
    this.#removed.add(member.name);
    this.#deletes.push(member);
  }

  async #wait(durationMs: number) {
    const { lab } = this;
    for (let left = durationMs; left > 0; left -= 5 * SECOND) {
      await lab.pass(Math.min(left, 5 * SECOND));
      if (!lab.isRunning) await lab.start();
      if (this.linked) this.#runKubelets();
      this.#checkAlways();
    }
  }

  #runKubelets() {
    const { cloud, cluster } = this.lab;
    for (const { name, ready } of cluster.nodes.values()) {
      if (ready === "True" && !cloud.machines.some((machine) => machine.name === name))
        cluster.change(name, { ready: "Unknown" });
    }
    for (const machine of cloud.machines) {
      const node = cluster.nodes.get(machine.name);
      const isUp = cloud.stateOf(machine) === "running";
      const reportStamp = `${machine.id}/${machine.boots}`;
      // A create that lands after its member has gone may lose its Node before its tombstone removes it.
      if (!node && !this.#named.has(machine.name)) expect(this.#registered).not.toContain(machine.id);
      if (isUp) this.#registered.add(machine.id);
      if (isUp && !node) cluster.register(machine.name, { providerId: `k3s://${machine.name}`, reportStamp });
      else if (isUp && node?.reportStamp !== reportStamp) cluster.change(machine.name, { ready: "True", reportStamp });
      else if (!isUp && node?.ready === "True") cluster.change(machine.name, { ready: "Unknown" });
    }
  }

  #checkAlways() {
    const { lab } = this;
    const { cloud } = lab;
    for (const machine of cloud.destroyed.slice(this.#destroyedSeen)) {
      // A machine that came and went between two looks was never shown as any member's.
      const owner =
        this.#bootOf.get(`${machine.id}/${machine.boots}`) ?? (this.kind === "machines" ? machine.name : undefined);
      if (owner === undefined) expect(this.#named.size).toBeGreaterThan(0);
      else expect([...this.#named]).toContain(owner);
    }
    this.#destroyedSeen = cloud.destroyed.length;
    // A create that lands after its machine was deleted makes one more, which its tombstone then removes.
    const made = [...cloud.destroyed, ...cloud.machines.filter(({ startedAt }) => startedAt !== undefined)];
    const distinct = new Set(
      made.map(({ name, id, boots }) => (this.kind === "machines" && !cloud.doubles ? name : `${id}/${boots}`)),
    );
    expect(distinct.size).toBeLessThanOrEqual(this.#askedFor);
    if (!lab.isRunning || lab.view().notLoaded !== undefined) return;

    const { members, targetSize } = lab.view();
    const staying = members.filter(({ instanceState }) => instanceState !== "deleting");
    expect(targetSize).toBe(staying.length);
    expect(new Set(staying.map(({ instanceId }) => instanceId)).size).toBe(staying.length);
    const stayingNames = staying.map(({ name }) => name);
    for (const name of this.#promised) if (!this.#named.has(name)) expect(stayingNames).toContain(name);
    for (const { type, member } of lab.events) if (type === "RemovalCancelled") this.#removed.delete(member!);
    for (const name of this.#removed) expect(stayingNames).not.toContain(name);
    for (const member of members) {
      expect(lab.groupOf(member.instanceId)).toBe("workers");
      if (member.joinedAt !== undefined) this.#joined.add(member.name);
      if (this.#joined.has(member.name)) expect(member.failure).toBeUndefined();
      const machine = cloud.machines.find(
        ({ name, startedAt }) => name === member.machineName && startedAt !== undefined,
      );
      if (machine) this.#bootOf.set(`${machine.id}/${machine.boots}`, member.name);
    }
  }
}

test.each(["machines", "pool", "scaling-group"] as const)(
  "with a %s driver, no fault or crash leaks, doubles or wrongly destroys a machine, or loses a change",
  async (kind) => {
    const property = fc.asyncProperty(fc.boolean(), steps, async (linked, script) => {
      const trial = new Trial(kind, linked, script);
      for (const step of script) await trial.play(step);
      await trial.settle();
    });
    await fc.assert(property, { seed: SEED, numRuns: RUNS });
  },
  RUNS * 2 * SECOND,
);
