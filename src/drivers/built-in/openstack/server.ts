import { z } from "zod";
import type { Machine, MachineState } from "../../contract.js";
import type { Guest, Mark } from "../../kit/hypervisor/ownership.js";
import { isOutOfCapacity } from "./api-error.js";

export interface Server extends Guest, Pick<Machine, "state" | "error"> {
  /** Its cell cannot be reached, so its name and mark are those that it had before. */
  readonly isOutOfReach?: boolean;
}

/** Of a server in a cell that is down, Nova gives little but the id. */
export const recordSchema = z.object({
  id: z.string(),
  status: z.string(),
  name: z.string().optional(),
  metadata: z.record(z.string(), z.string()).optional(),
  fault: z.object({ code: z.number().optional(), message: z.string() }).optional(),
  "OS-EXT-STS:task_state": z.string().nullish(),
  "OS-SRV-USG:launched_at": z.string().nullish(),
});

export type ServerRecord = z.output<typeof recordSchema>;

// Metadata and not tags, which hold only 60 characters.
const KEYS = { owner: "kubellows-owner", group: "kubellows-group", name: "kubellows-name", ip: "kubellows-ip" };

const STATES = new Map<string, MachineState>([
  ...["BUILD", "REBUILD", "REBOOT", "HARD_REBOOT"].map((status) => [status, "starting"] as const),
  ...["ACTIVE", "MIGRATING", "PASSWORD", "VERIFY_RESIZE"].map((status) => [status, "running"] as const),
  ...["SHUTOFF", "SHELVED", "SHELVED_OFFLOADED"].map((status) => [status, "stopped"] as const),
]);

export function metadataOf({ owner, group, name, ip }: Mark): Record<string, string | undefined> {
  return { [KEYS.owner]: owner, [KEYS.group]: group, [KEYS.name]: name, [KEYS.ip]: ip };
}

export function isDeleted({ status }: ServerRecord): boolean {
  return status === "DELETED" || status === "SOFT_DELETED";
}

/** Undefined for a record that does not say whose server it is. */
export function serverOf(record: ServerRecord): Server | undefined {
  const { id, name, metadata } = record;
  if (name === undefined || metadata === undefined) return undefined;
  const [owner, group, createdAs] = [metadata[KEYS.owner], metadata[KEYS.group], metadata[KEYS.name]];
  const mark = owner && group && createdAs ? { owner, group, name: createdAs, ip: metadata[KEYS.ip] } : undefined;
  return { id, name: mark?.name ?? name, mark, ...stateOf(record) };
}

export function outOfReach(server: Server): Server {
  const error = { code: "unreadable", message: "Nova cannot reach the cell that holds it" };
  return { ...server, state: "unknown", error, isOutOfReach: true };
}

function stateOf(record: ServerRecord): Pick<Machine, "state" | "error"> {
  const { status, fault } = record;
  if (record["OS-EXT-STS:task_state"]?.endsWith("deleting")) return { state: "stopping" };
  const state = STATES.get(status);
  if (state) return { state };
  const message = `Nova shows it as ${status}${fault ? `: ${fault.message}` : ""}`;
  // A server that has run gets ERROR from a failed migration too, and may well be at work.
  if (status !== "ERROR" || record["OS-SRV-USG:launched_at"]) {
    return { state: "unknown", error: { code: "unreadable", message } };
  }
  const isFull = fault?.code === 413 || isOutOfCapacity(message);
  return { state: "failed", error: { code: isFull ? "out-of-capacity" : "build-failed", message } };
}
