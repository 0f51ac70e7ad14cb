import type { Driver, DriverKind, Machine, MachineError, MachineState } from "../../../../src/drivers/contract.js";
import { DriverError } from "../../../../src/drivers/driver-error.js";
import type { Clock } from "../../../../src/support/clock.js";

export interface TrueMachine {
  name: string;
  group: string;
  id: string;
  /** Undefined while a host is off. */
  startedAt?: number;
  boots: number;
  /** Overrides what the listing says. */
  listed?: Partial<Machine>;
  hidden?: boolean;
  address?: string;
  /** The `image` of its group's `machine` when it was created or switched on. */
  image?: string;
}

/** Runs in place of a call. `apply` makes the call take effect. */
export type Intercept = (operation: string, subject: string, apply: () => unknown, group: string) => unknown;

/** The truth about the machines, and a driver of each kind on top of it. */
export class TestCloud {
  machines: TrueMachine[] = [];
  calls: { operation: string; subject: string; at: number; userData?: string }[] = [];
  /** Every machine that was deleted or switched off. */
  destroyed: TrueMachine[] = [];
  bootMs = 5000;
  lagMs = 0;
  quota = Infinity;
  /** Whether a second create of a name makes a second machine. */
  doubles = false;
  /** Whether every group lists every machine. */
  isShared = false;
  canRestart = true;
  /** What each scaling group makes machines from. */
  readonly #images: Record<string, string> = {};
  /** Of each scaling group. */
  readonly sizes: Record<string, number> = {};
  /** What a listing says of a machine besides the truth. */
  describe: (machine: TrueMachine) => Partial<Machine> = () => ({});
  /** Told just before a machine is deleted or switched off. */
  onDestroy: (machine: TrueMachine) => void = () => {};
  listingError?: MachineError;
  intercept: Intercept = (_operation, _subject, apply) => apply();
  #ids = 0;

  constructor(private readonly clock: Clock) {}

  get desiredSize() {
    return this.sizes.workers ?? 0;
  }

  set desiredSize(size: number) {
    this.sizes.workers = size;
  }

  inGroup(group: string) {
    return this.machines.filter((machine) => machine.group === group);
  }

  add(name: string, fields: Partial<TrueMachine> = {}) {
    const machine = { name, group: "workers", id: `${++this.#ids}`, startedAt: this.clock.now(), boots: 1, ...fields };
    this.machines.push(machine);
    return machine;
  }

  addHosts(...names: string[]) {
    return names.map((name) => this.add(name, { startedAt: undefined, boots: 0 }));
  }

  get(name: string | undefined) {
    const machine = this.machines.find((each) => each.name === name);
    if (!machine) throw new Error(`there is no machine ${name}`);
    return machine;
  }

  /** The names of the machines that cost money. */
  live() {
    return this.machines.filter(({ startedAt }) => startedAt !== undefined).map(({ name }) => name);
  }

  callsOf(operation: string) {
    return this.calls.filter((call) => call.operation === operation);
  }

  stateOf({ startedAt }: TrueMachine): MachineState {
    if (startedAt === undefined) return "stopped";
    return this.clock.now() >= startedAt + this.bootMs ? "running" : "starting";
  }

  /** What a scaling group does by itself. */
  fill(group = "workers") {
    while (this.inGroup(group).length < Math.min(this.sizes[group] ?? 0, this.quota))
      this.add(`vm-${this.#ids + 1}`, { group, image: this.#images[group] });
  }

  /** `guard` wraps every call, outside `intercept`. */
  driver(kind: DriverKind, guard = (call: () => unknown) => call()): Driver {
    const call = async (
      operation: string,
      subject: string,
      group: { id: string },
      apply: () => unknown,
      userData?: string,
    ) =>
      guard(() => {
        this.calls.push({ operation, subject, at: this.clock.now(), userData });
        return this.intercept(operation, subject, apply, group.id);
      });
    const backend = {
      list: ({ group }) => call("list", group.id, group, () => this.#list(kind, group.id)),
      create: ({ name, userData, address }, { group }) =>
        call(
          "create",
          name,
          group,
          () => this.#create(name, { group: group.id, image: group.machine.image, address: address?.ip }),
          userData,
        ),
      delete: ({ name }, { group }) => call("delete", name, group, () => this.#delete(kind, name)),
      powerOn: ({ name }, { group }) =>
        call("powerOn", name, group, () => this.#powerOn(this.get(name), group.machine.image)),
      powerOff: ({ name }, { group }) => call("powerOff", name, group, () => this.#powerOff(this.get(name))),
      resize: (size, { group }) =>
        call("resize", String(size), group, () => this.#resize(size, group.id, group.machine.image)),
      restart: this.canRestart
        ? ({ name }, { group }) => call("restart", name, group, () => this.#restart(this.get(name)))
        : undefined,
    };
    return { kind, open: () => backend } as Driver;
  }

  #list(kind: DriverKind, group: string) {
    if (kind === "scaling-group") this.fill(group);
    const isRecent = ({ startedAt }: TrueMachine) => this.clock.now() < (startedAt ?? -Infinity) + this.lagMs;
    const machines = this.machines
      .filter(
        (machine) =>
          (this.isShared || machine.group === group) && !machine.hidden && (kind === "pool" || !isRecent(machine)),
      )
      .map((machine) => ({
        name: machine.name,
        id: machine.id,
        state: isRecent(machine) ? "stopped" : this.stateOf(machine),
        providerId: `test://${machine.id}`,
        addresses: machine.address === undefined ? undefined : [machine.address],
        ...this.describe(machine),
        ...machine.listed,
      }));
    return kind === "scaling-group"
      ? { desiredSize: this.sizes[group] ?? 0, machines, error: this.listingError }
      : machines;
  }

  #create(name: string, fields: Partial<TrueMachine>) {
    const existing = this.doubles ? undefined : this.machines.find((machine) => machine.name === name);
    if (!existing && this.machines.length >= this.quota) throw new DriverError("out-of-capacity", "the quota is used");
    return { id: (existing ?? this.add(name, fields)).id };
  }

  #delete(kind: DriverKind, name: string) {
    const doomed = this.machines.filter((machine) => machine.name === name);
    doomed.forEach(this.onDestroy);
    this.destroyed.push(...doomed);
    this.machines = this.machines.filter((machine) => machine.name !== name);
    if (kind === "scaling-group") for (const { group } of doomed) this.sizes[group] -= 1;
  }

  #restart(machine: TrueMachine) {
    Object.assign(machine, { startedAt: this.clock.now(), boots: machine.boots + 1 });
  }

  #powerOn(host: TrueMachine, image: string | undefined) {
    if (host.startedAt === undefined)
      Object.assign(host, { startedAt: this.clock.now(), boots: host.boots + 1, image });
  }

  #powerOff(host: TrueMachine) {
    if (host.startedAt === undefined) return;
    this.onDestroy(host);
    this.destroyed.push({ ...host });
    host.startedAt = undefined;
  }

  #resize(size: number, group: string, image: string) {
    if (size < this.inGroup(group).length) throw new DriverError("rejected", "that would terminate a machine");
    this.sizes[group] = size;
    this.#images[group] = image;
  }
}
