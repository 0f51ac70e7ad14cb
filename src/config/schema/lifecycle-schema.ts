import { z } from "zod";
import { duration } from "../../drivers/kit/duration-schema.js";
import type { CountOrPercent } from "../types.js";
import { positiveDuration, size } from "./number-schemas.js";
import { spanFields } from "./span-schema.js";

const HOW_TO_WRITE_COUNT = "must be a whole number such as 2, or a percentage up to 100% such as 25%";
const HOW_TO_SWITCH_REPAIR = "must be a map; write repair: {} to switch it on, or remove the key to leave it off";
const STATUSES = ["True", "False", "Unknown"];

const countOrPercent = z
  .union([z.string(), z.number()], HOW_TO_WRITE_COUNT)
  .transform((value, context): CountOrPercent => {
    const [, count, percent] = /^(?:(\d{1,9})|(\d+(?:\.\d+)?)\s*%)$/.exec(String(value).trim()) ?? [];
    if (count !== undefined) return { count: Number(count) };
    if (percent !== undefined && Number(percent) <= 100) return { percent: Number(percent) };
    context.addIssue(HOW_TO_WRITE_COUNT);
    return z.NEVER;
  });

// YAML reads an unquoted True as a switch, and Helm then writes it as true.
const conditionStatus = z.union([z.string(), z.boolean()]).transform((value, context) => {
  const status = STATUSES.find((known) => known.toLowerCase() === String(value).toLowerCase());
  if (status === undefined) context.addIssue('must be "True", "False" or "Unknown"');
  return status ?? z.NEVER;
});

const condition = z.strictObject({
  type: z.string().trim().min(1).describe("The type of a Node's condition, such as KernelDeadlock."),
  status: conditionStatus.prefault("True").describe("The status that means that the Node is unwell."),
  after: positiveDuration.optional().describe("How long it must have lasted. Default: repair.after."),
});

const replace = z.strictObject({
  outdated: z.boolean().default(false).describe("Replace members made from an older machine, userData or template."),
  maxAge: positiveDuration.optional().describe("Replace members that are older than this."),
  maxSurge: countOrPercent.prefault(1).describe("Extra machines at once, even past maxSize. A count or a percentage."),
  maxUnavailable: countOrPercent.prefault(0).describe("Members that are drained before their replacement is Ready."),
  soak: duration().prefault("2m").describe("How long the moved pods are watched before the old machine goes."),
  drainTimeout: positiveDuration.optional().describe("After this, a drain overrides disruption budgets."),
  windows: z.array(z.strictObject(spanFields)).prefault([]).describe("When a replacement may begin. Default: always."),
});

const repair = z.strictObject(
  {
    after: positiveDuration.prefault("10m").describe("How long Ready must have been False or Unknown."),
    conditions: z.array(condition).prefault([]).describe("Other conditions of a Node that call for a repair."),
    restart: z.boolean().default(true).describe("Restart the machine first, where the driver can."),
    maxUnhealthy: countOrPercent
      .prefault("40%")
      .describe("Repair nothing while more of the group than this is unwell."),
  },
  { error: ({ code }) => (code === "invalid_type" ? HOW_TO_SWITCH_REPAIR : undefined) },
);

const schedule = z.strictObject({ ...spanFields, minSize: size.describe("The least size while it lasts.") });

/** The keys of a group that keep its members fit for work. */
export const lifecycleFields = {
  revision: z
    .string()
    .trim()
    .regex(/^\P{C}{1,63}$/u, "must be one line of 1 to 63 characters")
    // An editor should not flag an unquoted 2026, which is read as text.
    .meta({ type: ["string", "number"], pattern: undefined })
    .optional()
    .describe("Your own name for what the machines are made from. When set, it alone decides which are outdated."),
  replace: replace.prefault({}).describe("Which members are replaced, and how. Needs kubernetes.watchPods."),
  repair: repair.optional().describe("Restart or replace unwell members. Off if absent. Needs kubernetes.watchPods."),
  schedules: z.array(schedule).prefault([]).describe("Times at which the minimum size is higher."),
  wakeForPinnedPods: z
    .boolean()
    .default(false)
    .describe("Power on a pool's host for a pod that can run only there. Needs kubernetes.watchPods."),
};
