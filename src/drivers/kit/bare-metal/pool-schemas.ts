import { z } from "zod";
import { duration } from "../duration-schema.js";

const NODE_NAME = /^[a-z\d]([a-z\d-]*[a-z\d])?(\.[a-z\d]([a-z\d-]*[a-z\d])?)*$/;

export interface PoolHost {
  readonly name: string;
  readonly disabled?: boolean;
}

export interface PoolMachine<Host extends PoolHost> {
  readonly hosts: readonly Host[];
}

/** Durations are in milliseconds. */
export interface PoolOptions {
  /** Of one read or one command. */
  readonly hostTimeout: number;
  /** How long a host may take to show as on after a power-on, or as off after a forced power-off. */
  readonly powerLag: number;
  readonly shutdownTimeout: number;
  readonly parallelReads: number;
}

export const hostFields = {
  name: z.string().max(253).regex(NODE_NAME, "must be the Node's name: lower-case letters, digits, '-' and '.'"),
  disabled: z.boolean().optional(),
};

export const passwordSchema = z
  .string()
  .min(1)
  .regex(/^\P{Cc}*$/u, "must not hold a line break or another control character");

export function positiveDuration(fallback: string): z.ZodType<number, string | number | undefined> {
  return duration()
    .refine((durationMs) => durationMs > 0, "must be more than 0")
    .prefault(fallback);
}

export function poolOptionFields(powerLag: string): { [Key in keyof PoolOptions]: z.ZodType<number> } {
  return {
    hostTimeout: positiveDuration("15s"),
    powerLag: positiveDuration(powerLag),
    shutdownTimeout: positiveDuration("2m"),
    parallelReads: z.int().min(1).max(256).default(16),
  };
}

/** `identities` gives, by field, what no two hosts may share: two names for one host would switch each other off. */
export function poolMachineSchema<Host extends PoolHost>(
  hostSchema: z.ZodType<Host>,
  identities: (host: Host) => Record<string, string>,
): z.ZodType<PoolMachine<Host>> {
  const hosts = z
    .array(hostSchema)
    .min(1)
    .superRefine(
      (all, context) => {
        const seen = new Map<string, number>();
        for (const [index, host] of all.entries()) {
          for (const [field, value] of Object.entries({ name: host.name, ...identities(host) })) {
            const first = seen.get(`${field} ${value}`);
            if (first === undefined) seen.set(`${field} ${value}`, index);
            else context.addIssue({ code: "custom", path: [index, field], message: `is that of hosts[${first}] too` });
          }
        }
      },
      { when: ({ issues }) => issues.length === 0 },
    );
  return z.strictObject({ hosts });
}
