import { z } from "zod";
import type { DriverKind, MachineError, MachineState } from "../drivers/contract.js";
import type {
  Episode,
  GroupRecord,
  Member,
  NodeRef,
  Removal,
  Retirement,
  RetireReason,
  Rollout,
  Tombstone,
} from "./group-record.js";

// With these two, a field or a value that is added to the types, or taken from them, stops this file from compiling.
type FieldsOf<T> = { [Key in keyof Required<T>]: z.ZodType<T[Key], T[Key]> };
type ValuesOf<T extends string> = { [Value in T]: Value };

const text = z.string().optional();
const flag = z.boolean().optional();
const time = z.number().optional();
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

const episode = z.object({ since: z.number(), endedAt: time } satisfies FieldsOf<Episode>);
const removal = z.object({
  askedAt: time,
  undrained: flag,
  bootId: text,
  tainted: flag,
  unlisted: flag,
} satisfies FieldsOf<Removal>);

const member = z.object({
  name: z.string(),
  machineName: text,
  requestedAt: z.number(),
  revision: text,
  stamp: text,
  address: text,
  adopted: flag,
  accepted: flag,
  machineId: text,
  machineState: machineState.optional(),
  ran: flag,
  joinedAt: time,
  ids: names,
  node: node.optional(),
  nodePrepared: flag,
  staleReport: text,
  holdsToken: flag,
  failure: failure.optional(),
  deleting: flag,
  removal: removal.optional(),
  unwell: z.record(z.string(), episode).optional(),
  restartedAt: time,
  postponed: z.object({ until: z.number(), message: z.string() }).optional(),
  requestAnswered: flag,
} satisfies FieldsOf<Member>);

const tombstone = z.object({
  name: z.string(),
  machineName: text,
  ids: names,
  goneAt: z.number(),
  sweeps: flag,
  node: node.optional(),
  holdsToken: flag,
  vanished: flag,
  address: text,
} satisfies FieldsOf<Tombstone>);

const retirement = z.object({
  member: z.string(),
  reason: z.enum({
    Outdated: "Outdated",
    Expired: "Expired",
    Unhealthy: "Unhealthy",
    Requested: "Requested",
  } satisfies ValuesOf<RetireReason>),
  way: z.enum({
    surge: "surge",
    "in-place": "in-place",
    remove: "remove",
    "roll-back": "roll-back",
    restart: "restart",
  } satisfies ValuesOf<Retirement["way"]>),
  step: z.enum({
    launching: "launching",
    draining: "draining",
    soaking: "soaking",
    deleting: "deleting",
    spare: "spare",
    stopping: "stopping",
    restarting: "restarting",
    recovering: "recovering",
  } satisfies ValuesOf<Retirement["step"]>),
  since: z.number(),
  successor: text,
  returnsTo: text,
  stamp: text,
  workloads: names,
  progress: z.object({ pods: z.number(), at: z.number() }).optional(),
  unfitSince: z.number().optional(),
  suspects: z.record(z.string(), z.number()).optional(),
} satisfies FieldsOf<Retirement>);

const rollout = z.object({
  failures: z.number().optional(),
  notBefore: time,
  fullUntil: time,
  halted: z.object({ stamp: z.string(), message: z.string() }).optional(),
  faultyStamp: text,
} satisfies FieldsOf<Rollout>);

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
  lookalikes: z.array(z.object({ uid: z.string(), bootId: z.string(), ready: z.boolean() })).optional(),
  retirements: z.array(retirement).optional(),
  rollout: rollout.optional(),
  outage: episode.optional(),
  breaker: episode.optional(),
  freedAddresses: names,
  lastFailure: failure.extend({ setup: z.string() }).optional(),
} satisfies FieldsOf<GroupRecord>);
