import { z } from "zod";
import { plainText } from "../../support/text.js";

// Raise it with any change that an older release would misread, and keep reading every earlier one.
const FORMAT_VERSION = 1;

const size = z.int().min(0);
const amount = z.number().min(0);
const workload = z.object({ kind: z.string(), namespace: z.string(), name: z.string() });

const entry = z.looseObject({
  time: z.iso.datetime({ precision: 3 }),
  type: z.string(),
  reason: z.string(),
  message: z.string(),
  member: z.string().optional(),
  node: z.string().optional(),
  step: z.string().optional(),
  size: z.object({ from: size, to: size }).optional(),
  waiting: z.array(z.object({ workload, count: size })).optional(),
  keys: z.array(z.string()).optional(),
  count: size.optional(),
});

export const historyFormat = z.object({
  entries: z.array(entry),
  sizes: z.array(z.object({ at: z.number(), target: size, ready: size })),
});

const sheet = z.object({
  groups: z.array(
    z.object({
      id: z.string(),
      nodeHours: amount,
      cost: amount,
      idleNodeHours: amount,
      idleCost: amount,
      unattributedNodeHours: amount,
      unattributedCost: amount,
      hostHoursOff: amount,
    }),
  ),
  namespaces: z.array(z.object({ name: z.string(), nodeHours: amount, cost: amount })),
});

const day = sheet.extend({ date: z.iso.date(), measuredHours: amount, estimatedHours: amount, missingHours: amount });

/** `days` count up to the time `until`, and `perHour` is what was running then. */
export const costsFormat = z.object({ until: z.number(), perHour: sheet, days: z.array(day) });

export type StoredEntry = z.output<typeof entry>;
export type StoredHistory = z.output<typeof historyFormat>;
export type StoredSheet = z.output<typeof sheet>;
export type StoredDay = z.output<typeof day>;
export type StoredCosts = z.output<typeof costsFormat>;

export function encodeContent(owner: string, content: object): string {
  return `${JSON.stringify({ version: FORMAT_VERSION, owner, content })}\n`;
}

/** Throws an error that says what is wrong, as a clause about "it". */
export function decodeContent<Content>(text: string, expectedOwner: string, format: z.ZodType<Content>): Content {
  const json = parseJson(text);
  const { version } = check(z.object({ version: z.int().min(1) }), json);
  if (version > FORMAT_VERSION) throw new Error(`it was written by a newer version of kubellows (format ${version})`);
  const { owner, content } = check(z.object({ owner: z.string(), content: format }), json);
  if (owner !== expectedOwner) throw new Error(`it belongs to the cluster "${plainText(owner, 80)}"`);
  return content;
}

function parseJson(text: string): unknown {
  try {
    // Also drops the byte order mark that some editors add.
    return JSON.parse(text.trim());
  } catch {
    throw new Error("it is damaged (not valid JSON)");
  }
}

function check<Value>(schema: z.ZodType<Value>, value: unknown): Value {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new Error(`it is damaged (${plainText(`${z.core.toDotPath(issue?.path ?? [])}: ${issue?.message}`)})`);
}
