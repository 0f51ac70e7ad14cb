import { z } from "zod";
import { DRIVER_ERROR_CODES } from "../../driver-error.js";
import { DRIVER_KINDS } from "../../kinds.js";

export const API_VERSION = "kubellows.dev/v1";

export const kindSchema = z.enum(DRIVER_KINDS);

/** The options that say what the other side is. */
export const wireOptions = { kind: kindSchema.optional(), restart: z.boolean().optional() };

/** For `.check()` on a schema with `wireOptions`. */
export const restartFitsKind = z.refine<{ kind?: string; restart?: boolean }>(
  ({ kind, restart }) => !restart || kind !== "pool",
  { path: ["restart"], error: "has no effect on a pool, whose hosts are restarted with powerOff and powerOn" },
);

const textMap = z.record(z.string(), z.string());
const taint = z.object({
  key: z.string(),
  value: z.string().optional(),
  effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]),
});
const reference = z.object({
  name: z.string(),
  id: z.string().optional().describe("The backend's own handle, if create or list gave one."),
});

const address = z
  .object({
    ip: z.string(),
    prefixLength: z.int(),
    gateway: z.string().optional(),
    nameservers: z.array(z.string()).readonly(),
  })
  .describe("Sent if the group has addresses. It is the same on every retry.");

const envelope = z.object({
  apiVersion: z.literal(API_VERSION),
  kind: kindSchema,
  owner: z.string().describe("The clusterName. Touch no machine that has another owner."),
  group: z.object({
    id: z.string(),
    machine: z.unknown().describe("The group's machine from the configuration, with its secrets filled in."),
    namePrefix: z.string().describe("Unique to the owner and the group, so it can stand in for tags."),
    template: z.object({
      capacity: textMap,
      allocatable: textMap,
      labels: textMap,
      taints: z.array(taint).readonly(),
      startupTaints: z.array(taint).readonly().optional(),
    }),
  }),
});

export const requestSchema = z.discriminatedUnion("operation", [
  envelope.extend({ operation: z.literal("list") }),
  envelope.extend({
    operation: z.literal("create"),
    name: z.string(),
    userData: z.string().optional(),
    address: address.optional(),
  }),
  envelope.extend({ operation: z.literal("delete"), machine: reference }),
  envelope.extend({ operation: z.literal("restart"), machine: reference }).describe("Sent only with restart: true."),
  envelope.extend({ operation: z.enum(["powerOn", "powerOff"]), host: reference }),
  envelope.extend({ operation: z.literal("resize"), size: z.int().min(0) }),
]);

export type WireRequest = z.infer<typeof requestSchema>;

export const createdSchema = z.object({ id: z.string().nullish() });

export const failureSchema = z.object({
  error: z.object({
    code: z
      .string()
      .nullish()
      .describe(`One of ${DRIVER_ERROR_CODES.join(", ")}. With any other, or none, the outcome is unknown.`),
    message: z.string().nullish(),
    retryAfterMs: z.number().min(0).nullish().describe("With unavailable: how long to leave the backend alone."),
  }),
});
