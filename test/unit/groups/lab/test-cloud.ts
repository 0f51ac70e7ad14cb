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
export type Intercept = (operation: string, subject: string, apply: () => unknown) => unknown;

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
  /** What a scaling group makes machines from. */
  image?: string;
  desiredSize = 0;
  listingError?: MachineError;
  intercept: Intercept = (_operation, _subject, apply) => apply();
  #ids = 0;

  constructor(private readonly clock: Clock) {}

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
  fill() {
    while (this.machines.length < Math.min(this.desiredSize, this.quota))
      this.add(`vm-${this.#ids + 1}`, { image: this.image });
  }

  /** `guard` wraps every call, outside `intercept`. */
  driver(kind: DriverKind, guard = (call: () => unknown) => call()): Driver {
    const call = async (operation: string, subject: string, apply: () => unknown, userData?: string) =>
      guard(() => {
        this.calls.push({ operation, subject, at: this.clock.now(), userData });
        return this.intercept(operation, subject, apply);
      });
    const backend = {
      list: ({ group }) => call("list", group.id, () => this.#list(kind, group.id)),
      create: ({ name, userData, address }, { group }) =>
        call(
          "create",
          name,
          () => this.#create(name, { group: group.id, image: group.machine.image, address: address?.ip }),
          userData,
        ),
      delete: ({ name }) => call("delete", name, () => this.#delete(kind, name)),
      powerOn: ({ name }, { group }) => call("powerOn", name, () => this.#powerOn(this.get(name), group.machine.image)),
      powerOff: ({ name }) => call("powerOff", name, () => this.#powerOff(this.get(name))),
      resize: (size, { group }) =>
        call("resize", String(size), () => ((this.image = group.machine.image), this.#resize(size))),
      restart: this.canRestart ? ({ name }) => call("restart", name, () => this.#restart(this.get(name))) : undefined,
    };
    return { kind, open: () => backend } as Driver;
  }

  #list(kind: DriverKind, group: string) {
    if (kind === "scaling-group") this.fill();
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
        ...machine.listed,
      }));
    return kind === "scaling-group" ? { desiredSize: this.desiredSize, machines, error: this.listingError } : machines;
  }

  #create(name: string, fields: Partial<TrueMachine>) {
    const existing = this.doubles ? undefined : this.machines.find((machine) => machine.name === name);
    if (!existing && this.machines.length >= this.quota) throw new DriverError("out-of-capacity", "the quota is used");
    return { id: (existing ?? this.add(name, fields)).id };
  }

  #delete(kind: DriverKind, name: string) {
    const doomed = this.machines.filter((machine) => machine.name === name);
    this.destroyed.push(...doomed);
    this.machines = this.machines.filter((machine) => machine.name !== name);
    if (kind === "scaling-group") this.desiredSize -= doomed.length;
  }

  #restart(machine: TrueMachine) {
    Object.assign(machine, { startedAt: this.clock.now(), boots: machine.boots + 1 });
  }

  #powerOn(host: TrueMachine, image: string | undefined) {
    if (host.startedAt === undefined)
      Object.assign(host, { startedAt: this.clock.now(), boots: host.boots + 1, image });
  }

  #powerOff(host: TrueMachine) {
    if (host.startedAt !== undefined) this.destroyed.push({ ...host });
    host.startedAt = undefined;
  }

  #resize(size: number) {
    if (size < this.machines.length) throw new DriverError("rejected", "that would terminate a machine");
    this.desiredSize = size;
  }
}
