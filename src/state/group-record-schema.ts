import { z } from "zod";
import type { DriverKind, MachineError, MachineState } from "../drivers/contract.js";
import type { GroupRecord, Member, NodeRef, Tombstone } from "./group-record.js";

// With these two, a field or a value that is added to the types, or taken from them, stops this file from compiling.
type FieldsOf<T> = { [Key in keyof Required<T>]: z.ZodType<T[Key], T[Key]> };
type ValuesOf<T extends string> = { [Value in T]: Value };

const text = z.string().optional();
const flag = z.boolean().optional();
const names = z.array(z.string()).readonly().optional();

const kind = z.enum({
  machines: "machines",
  pool: "pool",
  "scaling-group": "scaling-group",
} satisfies ValuesOf<DriverKind>);

const machineState = z.enum({
  starting: "starting",
  running: "running",
  stopping: "stopping",
  stopped: "stopped",
  failed: "failed",
  unknown: "unknown",
} satisfies ValuesOf<MachineState>);

const node = z.object({ name: z.string(), uid: z.string() } satisfies FieldsOf<NodeRef>);
const failure = z.object({ code: z.string(), message: z.string() } satisfies FieldsOf<MachineError>);

const member = z.object({
  name: z.string(),
  machineName: text,
  requestedAt: z.number(),
  revision: text,
  adopted: flag,
  accepted: flag,
  machineId: text,
  machineState: machineState.optional(),
  ran: flag,
  joinedAt: z.number().optional(),
  ids: names,
  node: node.optional(),
  nodePrepared: flag,
  staleReport: text,
  holdsToken: flag,
  failure: failure.optional(),
  deleting: flag,
} satisfies FieldsOf<Member>);

const tombstone = z.object({
  name: z.string(),
  machineName: text,
  ids: names,
  goneAt: z.number(),
  sweeps: flag,
  node: node.optional(),
  holdsToken: flag,
} satisfies FieldsOf<Tombstone>);

type Cooldown = NonNullable<GroupRecord["cooldowns"]>[number];
const cooldown = z.object({ host: z.string(), until: z.number() } satisfies FieldsOf<Cooldown>);

export const groupRecordSchema: z.ZodType<GroupRecord> = z.object({
  kind,
  backend: z.object({ name: z.string(), use: z.string(), digest: z.string() }).optional(),
  members: z.array(member),
  tombstones: z.array(tombstone),
  cooldowns: z.array(cooldown).optional(),
  resizePending: flag,
  strangers: names,
} satisfies FieldsOf<GroupRecord>);
