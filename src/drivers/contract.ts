import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Taint } from "../support/taint.js";

/** `unknown` means that the state could not be read. It changes nothing. */
export type MachineState = "starting" | "running" | "stopping" | "stopped" | "failed" | "unknown";

/** Why a machine failed. The code `out-of-capacity` makes the autoscaler try another group. */
export interface MachineError {
  readonly code: string;
  readonly message: string;
}

/** What it takes to address one machine. */
export interface MachineRef {
  readonly name: string;
  /** The backend's own handle, if `create` or `list` gave one. Backends reuse handles, so check the name too. */
  readonly id?: string;
}

/** One entry of a listing. The optional fields may appear late. */
export interface Machine extends MachineRef {
  readonly state: MachineState;
  /** Why it is `failed` or `unknown`. */
  readonly error?: MachineError;
  /** What the machine's Node will carry as `spec.providerID`. */
  readonly providerId?: string;
  /** The name of the machine's Node. Default: the machine's name. */
  readonly nodeName?: string;
  /** The SMBIOS UUID, which a Node reports as `status.nodeInfo.systemUUID`. */
  readonly systemUuid?: string;
  /** Its static IP addresses, so that none is given out again after kubellows has lost its state. */
  readonly addresses?: readonly string[];
  /** Hands off: the machine leaves its group, and neither it nor its Node is changed or deleted. */
  readonly disabled?: boolean;
}

/** The node group that a call is about. */
export interface DriverGroup<Spec = unknown> {
  readonly id: string;
  /** The group's `machine` from the configuration, after `machineSchema`. */
  readonly machine: Spec;
  /** Starts the name of every machine created here. Unique to the owner and the group, so it can stand in for tags. */
  readonly namePrefix: string;
  /** What the group's Nodes look like. Resources are Kubernetes quantities. */
  readonly template: {
    readonly capacity: Readonly<Record<string, string>>;
    readonly allocatable: Readonly<Record<string, string>>;
    readonly labels: Readonly<Record<string, string>>;
    readonly taints: readonly Taint[];
    /** A kubelet registers with these too, and a daemon lifts them. Absent if there are none. */
    readonly startupTaints?: readonly Taint[];
  };
}

export interface CallContext<Spec = unknown> {
  /** The `clusterName`. Mark machines with it, and touch none that has another owner. */
  readonly owner: string;
  readonly group: DriverGroup<Spec>;
  /** Aborted when the call times out or the server stops. */
  readonly signal: AbortSignal;
}

interface LogMethod {
  (message: string): void;
  (fields: object, message?: string): void;
}

/** Writes to the server's log. Configured secrets and user data are removed on the way. */
export interface DriverLog {
  readonly debug: LogMethod;
  readonly info: LogMethod;
  readonly warn: LogMethod;
  readonly error: LogMethod;
}

export interface OpenContext {
  readonly log: DriverLog;
  /** A directory of this driver's own. It lasts as long as the state directory does. */
  readonly directory: string;
}

interface Closable {
  /** Called once, when the server stops or the driver's configuration changes. */
  close?(): void | Promise<void>;
}

/** One address out of the group's `addresses`. */
export interface StaticAddress {
  readonly ip: string;
  readonly prefixLength: number;
  readonly gateway?: string;
  readonly nameservers: readonly string[];
}

interface Restartable<Spec> {
  /** Optional. Resets a machine that may hang, or starts one that is off. Its disks, id and addresses stay. */
  restart?(machine: MachineRef, context: CallContext<Spec>): Promise<void>;
}

export interface CreateRequest {
  readonly name: string;
  /** The group's rendered `userData`, if it has any. Always secret. */
  readonly userData?: string;
  /** Set if the group has `addresses`. It is the same on every retry. */
  readonly address?: StaticAddress;
}

/** A backend that creates and destroys machines one by one. */
export interface MachinesBackend<Spec = unknown> extends Closable, Restartable<Spec> {
  /** All of this owner's machines in this group, whatever their names. It may lag, but throws rather than omits. */
  list(context: CallContext<Spec>): Promise<readonly Machine[]>;
  /** Safe to repeat with the same name. Marks the owner in the same call. */
  create(request: CreateRequest, context: CallContext<Spec>): Promise<{ readonly id?: string } | void>;
  /** Removes all that a create of that name left, finished or not. Succeeds if there is nothing. */
  delete(machine: MachineRef, context: CallContext<Spec>): Promise<void>;
}

/** Fixed hosts that are switched on and off. */
export interface PoolBackend<Spec = unknown> extends Closable {
  /** Every host, `stopped` ones too. A host that cannot be reached is `unknown`. */
  list(context: CallContext<Spec>): Promise<readonly Machine[]>;
  /** Succeeds, and does not restart the host, if it is on already. */
  powerOn(host: MachineRef, context: CallContext<Spec>): Promise<void>;
  /** Succeeds if the host is off already. */
  powerOff(host: MachineRef, context: CallContext<Spec>): Promise<void>;
}

export interface ScalingGroupListing {
  readonly desiredSize: number;
  readonly machines: readonly Machine[];
  /** Why the gap between `desiredSize` and the machines is not being filled. */
  readonly error?: MachineError;
}

/** A backend that keeps a desired size and names its machines itself. */
export interface ScalingGroupBackend<Spec = unknown> extends Closable, Restartable<Spec> {
  list(context: CallContext<Spec>): Promise<ScalingGroupListing>;
  /** Sets the desired size. Never terminates a machine: it rejects if it would. */
  resize(size: number, context: CallContext<Spec>): Promise<void>;
  /** Terminates the machine and lowers the desired size by one, once however often it is called. */
  delete(machine: MachineRef, context: CallContext<Spec>): Promise<void>;
}

interface DriverOfKind<Kind, Backend, Options, Spec> {
  readonly kind: Kind;
  /** Checks the driver's `options` at start, and types them. Any Standard Schema, such as zod's or valibot's. */
  readonly optionsSchema?: StandardSchemaV1<unknown, Options>;
  /** The same for each group's `machine`. */
  readonly machineSchema?: StandardSchemaV1<unknown, Spec>;
  /** The `listLag` of a configuration that gives none. Default: 0. */
  readonly defaultListLagMs?: number;
  /** Must change nothing in the backend, because `doctor` and `--dry-run` open drivers too. */
  open(options: Options, context: OpenContext): Backend | Promise<Backend>;
}

export type MachinesDriver<Options = unknown, Spec = unknown> = DriverOfKind<
  "machines",
  MachinesBackend<Spec>,
  Options,
  Spec
>;
export type PoolDriver<Options = unknown, Spec = unknown> = DriverOfKind<"pool", PoolBackend<Spec>, Options, Spec>;
export type ScalingGroupDriver<Options = unknown, Spec = unknown> = DriverOfKind<
  "scaling-group",
  ScalingGroupBackend<Spec>,
  Options,
  Spec
>;

/** A driver module's default export. */
export type Driver<Options = unknown, Spec = unknown> =
  MachinesDriver<Options, Spec> | PoolDriver<Options, Spec> | ScalingGroupDriver<Options, Spec>;

export type DriverKind = Driver["kind"];

/** Returns its argument. It exists to infer the types of `options` and `group.machine` from the schemas. */
export function defineDriver<Options, Spec>(driver: MachinesDriver<Options, Spec>): MachinesDriver<Options, Spec>;
export function defineDriver<Options, Spec>(driver: PoolDriver<Options, Spec>): PoolDriver<Options, Spec>;
export function defineDriver<Options, Spec>(
  driver: ScalingGroupDriver<Options, Spec>,
): ScalingGroupDriver<Options, Spec>;
export function defineDriver(driver: Driver): Driver {
  return driver;
}
