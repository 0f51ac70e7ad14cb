import { createHash, randomUUID } from "node:crypto";
import { join } from "node:path";
import { z } from "zod";
import { sleep, type Clock } from "../../../support/clock.js";
import { Listeners } from "../../../support/listeners.js";
import type { Logger } from "../../../support/log.js";
import { plural } from "../../../support/text.js";
import type { CallContext, DriverGroup, Machine } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { Journal } from "./journal.js";
import type { MachineSpec, Options } from "./schemas.js";
import {
  idOf,
  isCuredByRestart,
  listingEntryOf,
  simulatedMachineSchema,
  systemUuidOf,
  type SimulatedMachine,
} from "./simulated-machine.js";

export type Scope = Pick<CallContext<MachineSpec>, "owner" | "group">;

export function groupKeyOf({ owner, group }: Scope): string {
  return `${owner}/${group.id}`;
}

/** What the three kinds share: machines, quotas, delays and faults. */
export class Cloud {
  /** Told which machine was started, restarted or removed. With no name, any number of them may have changed. */
  readonly changes: Listeners<[name?: string]>;
  readonly #options: Options;
  readonly #clock: Clock;
  readonly #random: () => number;
  /** Machines by name, scaling groups' desired sizes, and marks of cured hosts. One file, so they change together. */
  readonly #journal: Journal<SimulatedMachine | number>;
  readonly #byGroup = new Map<string, Map<string, SimulatedMachine>>();
  /** A driver learns of a group from the calls about it. */
  readonly #scopes = new Map<string, Scope>();
  readonly #registrations = new Map<string, Promise<unknown>>();

  constructor(options: Options, directory: string, clock: Clock, log: Logger) {
    this.changes = new Listeners(log);
    this.#options = options;
    this.#clock = clock;
    this.#random = options.seed === undefined ? Math.random : seededRandom(options.seed);
    this.#journal = new Journal(join(directory, "machines.jsonl"), z.union([simulatedMachineSchema, z.number()]));
  }

  /** One call that changes nothing. */
  async read<T>(context: CallContext<MachineSpec>, answer: (now: number) => T): Promise<T> {
    await this.#admit(context);
    this.#catchUp(context);
    return answer(this.#clock.now());
  }

  /** One call whose effect is on disk before it returns. */
  async change<T>(context: CallContext<MachineSpec>, apply: () => T | Promise<T>): Promise<T> {
    await this.#admit(context);
    this.#catchUp(context);
    const result = await apply();
    const replyIsLost = this.#happens(this.#options.lostReplyRate);
    await this.#journal.durable();
    if (replyIsLost) throw new Error("simulated loss of the reply");
    return result;
  }

  /** Takes in what another replica has done in the same directory. */
  refresh(): void {
    if (!this.#journal.refresh()) return;
    this.#byGroup.clear();
    for (const entry of this.#journal.entries.values()) {
      if (typeof entry === "object") this.#indexOf(entry.groupKey).set(entry.name, entry);
    }
    this.changes.notify();
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.#journal.durable()]);
  }

  scopes(): Iterable<Scope> {
    return this.#scopes.values();
  }

  group(groupKey: string): DriverGroup<MachineSpec> | undefined {
    return this.#scopes.get(groupKey)?.group;
  }

  machine(name: string): SimulatedMachine | undefined {
    const entry = this.#journal.entries.get(name);
    return typeof entry === "object" ? entry : undefined;
  }

  machinesOf(scope: Scope): ReadonlyMap<string, SimulatedMachine> {
    return this.#indexOf(groupKeyOf(scope));
  }

  listingOf(scope: Scope, now: number): Machine[] {
    return [...this.machinesOf(scope).values()]
      .filter((machine) => now >= machine.listedAt)
      .map((machine) => ({ ...listingEntryOf(machine, now), id: idOf(machine) }));
  }

  /** Why the group cannot have another machine, if it cannot. */
  shortage(scope: Scope): string | undefined {
    const { quota } = scope.group.machine;
    if (quota !== undefined && this.machinesOf(scope).size >= quota) return usedUp(`group ${scope.group.id}`, quota);
    const shared = this.#options.quota;
    if (shared === undefined) return undefined;
    const total = [...this.#byGroup.values()].reduce((sum, machines) => sum + machines.size, 0);
    return total >= shared ? usedUp("the simulated cloud", shared) : undefined;
  }

  start(scope: Scope, name: string, address?: string): SimulatedMachine {
    const shortage = this.shortage(scope);
    if (shortage) throw new DriverError("out-of-capacity", shortage);
    const now = this.#clock.now();
    const { image, joins, pods, hangAfter, restartCures } = scope.group.machine;
    return this.#boot({
      name,
      groupKey: groupKeyOf(scope),
      systemUuid: systemUuidOf(name),
      bootId: randomUUID(),
      listedAt: now + this.#options.listLag,
      bootedAt: now + this.#bootDelayOf(scope),
      failsToBoot: this.#happens(this.#options.bootFailureRate),
      address,
      image,
      joins,
      pods,
      hangAfter: this.#journal.entries.has(curedKeyOf(name)) ? undefined : hangAfter,
      restartCures,
    });
  }

  restart(scope: Scope, name: string): void {
    const machine = this.machinesOf(scope).get(name);
    if (!machine) throw new DriverError("rejected", `group ${scope.group.id} has no machine ${name}`);
    const now = this.#clock.now();
    this.#boot({
      ...machine,
      id: idOf(machine),
      bootId: randomUUID(),
      bootedAt: now + this.#bootDelayOf(scope),
      hangAfter: isCuredByRestart(machine, now) ? undefined : machine.hangAfter,
    });
  }

  /** Like `remove`, but a host that this cures stays cured. */
  switchOff(host: SimulatedMachine): Promise<void> {
    if (isCuredByRestart(host, this.#clock.now())) this.#journal.set(curedKeyOf(host.name), 1);
    return this.remove(host);
  }

  /** The machine is gone at once. The promise tells when no Node can appear for it any more. */
  async remove({ name, groupKey }: SimulatedMachine): Promise<void> {
    this.#journal.set(name, undefined);
    this.#indexOf(groupKey).delete(name);
    this.changes.notify(name);
    await Promise.allSettled([this.#registrations.get(name)]);
  }

  /** Holds up the machine's removal, or its Node could be created after kubellows has looked for one to clean up. */
  async whileRegistering<T>(name: string, registration: Promise<T>): Promise<T> {
    this.#registrations.set(name, registration);
    return registration.finally(() => this.#registrations.delete(name));
  }

  desiredSize(scope: Scope): number {
    const entry = this.#journal.entries.get(groupKeyOf(scope));
    return typeof entry === "number" ? entry : 0;
  }

  setDesiredSize(scope: Scope, size: number): void {
    this.#journal.set(groupKeyOf(scope), size);
  }

  #boot(machine: SimulatedMachine): SimulatedMachine {
    this.#journal.set(machine.name, machine);
    this.#indexOf(machine.groupKey).set(machine.name, machine);
    this.changes.notify(machine.name);
    return machine;
  }

  #bootDelayOf({ group }: Scope): number {
    return group.machine.bootDelay ?? this.#options.bootDelay;
  }

  async #admit({ signal }: CallContext<MachineSpec>): Promise<void> {
    signal.throwIfAborted();
    if (this.#options.callDelay > 0) await sleep(this.#clock, this.#options.callDelay, signal);
    if (this.#happens(this.#options.failureRate)) throw new DriverError("unavailable", "simulated outage");
  }

  #catchUp({ owner, group }: Scope): void {
    this.refresh();
    const key = groupKeyOf({ owner, group });
    const isNew = !this.#scopes.has(key);
    this.#scopes.set(key, { owner, group });
    if (isNew) this.changes.notify();
  }

  #indexOf(groupKey: string): Map<string, SimulatedMachine> {
    const machines = this.#byGroup.get(groupKey) ?? new Map<string, SimulatedMachine>();
    this.#byGroup.set(groupKey, machines);
    return machines;
  }

  #happens(rate: number): boolean {
    return rate > 0 && this.#random() < rate;
  }
}

function curedKeyOf(hostName: string): string {
  return `${hostName} cured`;
}

function usedUp(holder: string, quota: number): string {
  return quota === 0 ? `${holder} is sold out` : `${holder} has used its quota of ${plural(quota, "machine")}`;
}

function seededRandom(seed: number): () => number {
  let draws = 0;
  return () => createHash("sha256").update(`${seed}/${draws++}`).digest().readUInt32BE() / 2 ** 32;
}
