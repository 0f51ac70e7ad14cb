import { z } from "zod";
import type { CallContext, Machine, MachineState } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { path } from "../../kit/api-request.js";
import { ownershipFieldsOf, standingOf, type Guest, type Mark } from "../../kit/hypervisor/ownership.js";
import { ignoreNotFound } from "./api-error.js";
import type { IncusApi } from "./api.js";
import type { IncusMachine } from "./schemas.js";

export type Context = CallContext<IncusMachine>;

export interface Instance extends Guest {
  /** The server's word, such as Running. */
  readonly status: string;
  readonly isVirtualMachine: boolean;
  readonly hasRun: boolean;
  readonly isProtected: boolean;
  /** False while its cluster member is down: then only its name is known. */
  readonly isReadable: boolean;
  readonly location: string;
}

const MARK_PREFIX = "user.kubellows.";
const STATES: Readonly<Record<string, MachineState>> = {
  Starting: "starting",
  Running: "running",
  Ready: "running",
  Stopping: "stopping",
  // Also one that was never started: kubellows repeats an unanswered create only for a machine that is stopped.
  Stopped: "stopped",
  Frozen: "stopped",
};

const keys = z.record(z.string(), z.string()).nullish();
const instanceSchema = z
  .object({
    name: z.string(),
    status: z.string(),
    type: z.string(),
    location: z.string().default(""),
    last_used_at: z.string().default(""),
    config: keys,
    expanded_config: keys,
  })
  .transform(({ name, status, type, location, last_used_at, config, expanded_config }): Instance => {
    const [owner, group, markedName, ip] = ["owner", "group", "name", "ip"].map((key) => config?.[MARK_PREFIX + key]);
    return {
      name,
      id: config?.["volatile.uuid"] ?? "",
      // A copy carries the marks of its original, and is somebody's backup, not a member.
      mark: owner && group && markedName === name ? { owner, group, name, ip } : undefined,
      status,
      isVirtualMachine: type === "virtual-machine",
      hasRun: Date.parse(last_used_at) > 0,
      isProtected: /^(true|1|yes|on)$/i.test(expanded_config?.["security.protection.delete"] ?? ""),
      isReadable: status !== "Error" || Object.keys(config ?? {}).length > 0,
      location,
    };
  });

export function markConfigOf(mark: Mark): Record<string, string> {
  return Object.fromEntries(Object.entries(mark).map(([key, value]) => [MARK_PREFIX + key, String(value)]));
}

export async function listMachines(api: IncusApi, context: Context): Promise<Machine[]> {
  // No filter: it would hide the instances of a cluster member that is down.
  const instances = await api.getAll("/instances", z.array(instanceSchema), context.signal);
  // A project that does not exist lists as empty.
  if (instances.length === 0) await expectProject(api, context.signal);
  return instances.filter((instance) => isMember(instance, context)).map((instance) => machineOf(instance, context));
}

/** None or one, as the checks of ownership take them. */
export async function findInstances(api: IncusApi, name: string, signal: AbortSignal): Promise<Instance[]> {
  const instance = await api.get(path`/instances/${name}`, instanceSchema, signal).catch(ignoreNotFound);
  if (!instance) await expectProject(api, signal);
  if (instance?.isReadable === false) throw new DriverError("unavailable", describeOutage(instance));
  return instance ? [instance] : [];
}

export async function expectProject(api: IncusApi, signal: AbortSignal): Promise<void> {
  if (await api.get(path`/projects/${api.project}`, z.object({}), signal).catch(ignoreNotFound)) return;
  throw new DriverError("rejected", `there is no project ${api.project}`);
}

export function isRunning({ status }: Instance): boolean {
  return STATES[status] === "running";
}

function isMember(instance: Instance, context: Context): boolean {
  if (standingOf(instance, context) !== "foreign") return true;
  return !instance.isReadable && instance.name.startsWith(context.group.namePrefix);
}

function machineOf(instance: Instance, context: Context): Machine {
  const { name, id, status } = instance;
  const identity = {
    name,
    providerId: `lxc:///${name}`,
    ...(id && { id }),
    // A container would report its host's.
    ...(id && instance.isVirtualMachine && { systemUuid: id }),
    ...ownershipFieldsOf(instance, context),
  };
  const state = STATES[status];
  if (state) return { ...identity, state };
  // Not `failed`: a running guest is also in Error while its monitor is slow or its pool is full.
  const message = instance.isReadable ? `its status is ${status}` : describeOutage(instance);
  return { ...identity, state: "unknown", error: { code: "unreadable", message } };
}

function describeOutage({ name, location }: Instance): string {
  return `${name} is on the cluster member ${location}, which does not answer`;
}
