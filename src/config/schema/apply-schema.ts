import type { StandardSchemaV1 } from "@standard-schema/spec";
import { withConfigDirectory } from "../../drivers/kit/config-path.js";
import { valueAt, withValues, type KeyPath } from "../key-path.js";
import type { Reading } from "../reading.js";
import { schemaIssuesOf, type SchemaIssue } from "./schema-issues.js";

export interface Outcome<Output> {
  /** The input as the schema last saw it. */
  readonly input: unknown;
  readonly issues: readonly SchemaIssue[];
  /** Present when there are no issues. */
  readonly output?: Output;
}

// Mending one value can let a schema go on to find the next.
const MOST_ROUNDS = 4;

/**
 * Validates the value that stands at `at`. YAML guesses a scalar's type from its looks, but only the schema knows what
 * was meant. So a scalar that is refused for its type is offered again in its other reading: `1.10` as that very text,
 * `"10"` as a number, `null` as left out. This needs nothing from the schema but its issues, so any library's will do.
 */
export async function applySchema<Output>(
  schema: StandardSchemaV1<unknown, Output>,
  value: unknown,
  at: KeyPath,
  reading: Reading,
): Promise<Outcome<Output>> {
  const validate = async (input: unknown): Promise<Outcome<Output>> => {
    const standard = schema["~standard"];
    const result = await withConfigDirectory(reading.directory, () => standard.validate(input));
    if (!result.issues) return { input, issues: [], output: result.value };
    const issues = schemaIssuesOf(result.issues, standard.vendor);
    return { input, issues: issues.length > 0 ? issues : [{ path: [], message: "is not valid" }] };
  };
  const tried = new Set<string>();
  let outcome = await validate(value);
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const { input } = outcome;
    const changes = [...mistypedPaths(outcome)].flatMap(([id, path]) => {
      if (tried.has(id)) return [];
      tried.add(id);
      const readings = otherReadings(valueAt(input, path), reading.source.spellingOf([...at, ...path]));
      return readings.map((other) => [path, other] as const);
    });
    if (changes.length === 0) break;
    outcome = await validate(withValues(input, changes));
    const stillMistyped = mistypedPaths(outcome);
    const helpful = changes.filter(([path, other]) => other === undefined || !stillMistyped.has(JSON.stringify(path)));
    if (helpful.length < changes.length) outcome = await validate(withValues(input, helpful));
  }
  return outcome;
}

function mistypedPaths({ issues }: Outcome<unknown>): Map<string, KeyPath> {
  const mayBeAboutType = ({ detail }: SchemaIssue): boolean =>
    !detail || ["invalid_type", "invalid_union", "invalid_value"].includes(detail.code);
  return new Map(issues.filter(mayBeAboutType).map(({ path }) => [JSON.stringify(path), path]));
}

function otherReadings(value: unknown, spelling: string | undefined): unknown[] {
  if (value === null) return [undefined];
  if (typeof value === "number" || typeof value === "boolean") return [spelling ?? String(value)];
  if (typeof value !== "string") return [];
  if (/^[+-]?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(value.trim())) return [Number(value)];
  if (/^(true|yes|on)$/i.test(value)) return [true];
  return /^(false|no|off)$/i.test(value) ? [false] : [];
}
