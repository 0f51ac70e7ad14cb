import { z } from "zod";
import { duration } from "../../kit/duration-schema.js";
import { DRIVER_KINDS } from "../../kinds.js";

const rate = z.number().min(0).max(1).default(0);
const quota = z.int().min(0).optional();

export const optionsSchema = z.strictObject({
  kind: z.enum(DRIVER_KINDS).default("machines"),
  bootDelay: duration().prefault("2s"),
  startupDelay: duration().prefault("2s"),
  callDelay: duration().prefault("0s"),
  listLag: duration().prefault("0s"),
  jobDuration: duration().prefault("30s"),
  // Half of the shortest time for which a default control plane waits, so that 1,000 Nodes cost 50 writes a second.
  heartbeatInterval: duration()
    .refine((intervalMs) => intervalMs >= 100, "must be at least 100ms")
    .prefault("20s"),
  quota,
  failureRate: rate,
  lostReplyRate: rate,
  bootFailureRate: rate,
  seed: z.int().optional(),
});

export const POD_FATES = ["run", "crash", "unready"] as const;

export const machineSchema = z.strictObject({
  quota,
  bootDelay: duration().optional(),
  startupDelay: duration().optional(),
  image: z.string().max(253).optional(),
  joins: z.boolean().default(true),
  pods: z.enum(POD_FATES).optional(),
  hangAfter: duration().optional(),
  restartCures: z.boolean().optional(),
  nodeProviderId: z.enum(["same", "empty", "other"]).default("same"),
});

const hostSchema = z.strictObject({
  name: z
    .string()
    .max(63)
    .regex(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/, "must be a Node's name: lower-case letters, digits, '-' and '.'"),
  disabled: z.boolean().optional(),
});

export const poolMachineSchema = machineSchema.extend({
  hosts: z
    .array(hostSchema)
    .refine((hosts) => new Set(hosts.map(({ name }) => name)).size === hosts.length, "names a host twice")
    .optional(),
});

export type Options = z.output<typeof optionsSchema>;
export type MachineSpec = z.output<typeof machineSchema>;
export type PoolSpec = z.output<typeof poolMachineSchema>;
