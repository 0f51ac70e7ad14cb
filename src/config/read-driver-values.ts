import type { StandardSchemaV1 } from "@standard-schema/spec";
import { messageOf } from "../support/text.js";
import { applySchema } from "./schema/apply-schema.js";
import { isPlainMap, leavesOf, valueAt, withValues, type KeyPath } from "./key-path.js";
import type { Reading } from "./reading.js";
import { explainIssues } from "./schema/schema-issues.js";
import type { ResolvedSecrets } from "./source/secrets.js";

const ACCEPTS_ANYTHING: StandardSchemaV1 = {
  "~standard": { version: 1, vendor: "kubellows", validate: (value) => ({ value }) },
};

interface DriverValues {
  /** What the schema was given, with each scalar in the reading that it took. */
  readonly input: unknown;
  readonly output: unknown;
}

/** Passes a driver's `options` or a group's `machine` through the driver's schema, and reports what it refuses. */
export async function readDriverValues(
  { value, unread }: ResolvedSecrets,
  at: KeyPath,
  reading: Reading,
  schema = ACCEPTS_ANYTHING,
): Promise<DriverValues> {
  try {
    const { input, issues, output } = await applySchema(schema, value, at, reading);
    if (issues.length === 0) {
      await warnOfLostDigits(schema, input, at, reading);
      return { input, output };
    }
    const redactor = reading.redactor();
    const reported = new Set(unread.map((path) => JSON.stringify(path)));
    const redacted = issues.map((issue) => ({ ...issue, message: redactor.redact(issue.message) }));
    for (const { path, message } of explainIssues(schema, input, redacted)) {
      if (!reported.has(JSON.stringify(path))) reading.error([...at, ...path], message + secretHint(input, path));
    }
  } catch (error) {
    reading.error(at, `the driver's schema threw: ${reading.redactor().redact(messageOf(error))}`);
  }
  return { input: value, output: undefined };
}

function secretHint(input: unknown, path: KeyPath): string {
  const value = valueAt(input, path);
  const looksLikeReference =
    path.length > 0 && isPlainMap(value) && Object.keys(value).some((key) => /env|file/i.test(key));
  return looksLikeReference ? "; a secret is exactly { env: NAME } or { file: PATH }" : "";
}

/** Where the schema would take either `22.10` or `"22.10"`, nothing says which was meant. */
async function warnOfLostDigits(
  schema: StandardSchemaV1,
  input: unknown,
  at: KeyPath,
  reading: Reading,
): Promise<void> {
  const respelled = leavesOf(input).flatMap(([path, value]) => {
    if (typeof value !== "number") return [];
    const spelling = reading.source.spellingOf([...at, ...path]);
    return spelling === undefined || spelling === String(value) ? [] : [[path, spelling] as const];
  });
  if (respelled.length === 0) return;
  const asText = await applySchema(schema, withValues(input, respelled), at, reading);
  if (asText.issues.length > 0) return;
  for (const [path, spelling] of respelled) {
    if (valueAt(asText.input, path) !== spelling) continue;
    reading.warn([...at, ...path], "is read as a number, which changes how it is written; quote it if it is text");
  }
}
