import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { z } from "zod";
import { valueAt, type KeyPath } from "../key-path.js";
import { knownKeysOf } from "./known-keys.js";
import { closestTo, suggestion } from "../../support/suggestion.js";

export interface SchemaIssue {
  readonly path: KeyPath;
  readonly message: string;
  /** Present when the schema is zod's, whose issues say more than the standard asks. */
  readonly detail?: z.core.$ZodIssue;
}

// A map with more unknown keys is some other file, and each hint is a search.
const MOST_HINTS_A_MAP = 50;

const TYPE_NAMES: Readonly<Record<string, string>> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  tuple: "a list",
  object: "a map of keys and values",
  record: "a map of keys and values",
};

/** Issues with plain paths. Of a union that failed, they are those of the branch that came closest. */
export function schemaIssuesOf(issues: readonly StandardSchemaV1.Issue[], vendor: string): SchemaIssue[] {
  return issues.flatMap((issue) => {
    const path = Array.from(issue.path ?? [], (segment) => {
      const key = typeof segment === "object" ? segment.key : segment;
      return typeof key === "number" ? key : String(key);
    });
    const detail = vendor === "zod" ? (issue as z.core.$ZodIssue) : undefined;
    const [closest] = (detail?.code === "invalid_union" ? (detail.errors ?? []) : [])
      .filter((branch) => branch.every((inner) => inner.path.length > 0 || inner.code === "unrecognized_keys"))
      .sort((a, b) => a.length - b.length);
    if (!closest) return [{ path, message: issue.message, detail }];
    return schemaIssuesOf(closest, vendor).map((inner) => ({ ...inner, path: [...path, ...inner.path] }));
  });
}

/** Words the issues for the person who wrote `input`, with the key or name that they probably meant. */
export function explainIssues(schema: StandardSchemaV1, input: unknown, issues: readonly SchemaIssue[]): SchemaIssue[] {
  const keysAt = knownKeysOf(schema);
  const mistyped = new Set<string>();
  const unknownKeys = issues.flatMap(({ path, detail }) =>
    (detail?.code === "unrecognized_keys" ? detail.keys : []).map((key, index) => {
      if (index >= MOST_HINTS_A_MAP) return { path: [...path, key], message: "unknown key" };
      const meant = closestTo(key, keysAt(path));
      if (meant !== undefined) mistyped.add(JSON.stringify([...path, meant]));
      return { path: [...path, key], message: `unknown key${hintFor(key, path, keysAt)}` };
    }),
  );
  const others = issues
    .filter(({ detail }) => detail?.code !== "unrecognized_keys")
    // A required key that was mistyped is one problem, not two.
    .filter(({ path }) => valueAt(input, path) !== undefined || !mistyped.has(JSON.stringify(path)))
    .map((issue) => ({ path: issue.path, message: explain(issue, input) }));
  return [...unknownKeys, ...others];
}

function hintFor(key: string, path: KeyPath, keysAt: (path: KeyPath) => string[]): string {
  if (/[^\S ]|\p{Cf}/u.test(key)) return "; it holds an invisible character, such as a no-break space: retype the line";
  const known = keysAt(path);
  const child = known.find((name) => keysAt([...path, name]).includes(key));
  if (child !== undefined && closestTo(key, known) === undefined) return `; it belongs under ${child}`;
  const isOutdented = path.some((_, depth) => keysAt(path.slice(0, depth)).includes(key));
  return isOutdented ? "; it belongs further out, so check its indentation" : suggestion(key, known);
}

function explain({ path, message, detail }: SchemaIssue, input: unknown): string {
  const value = valueAt(input, path);
  // A path may lead into text that the schema has taken apart, such as a taint.
  const isMissing = value === undefined && typeof valueAt(input, path.slice(0, -1)) !== "string";
  // A message that the schema's author wrote says more than any of these.
  const isStock = /^(Invalid (input|option|key)|Too (small|big))/.test(message);
  if (isMissing && (isStock || detail?.code === "invalid_union")) return "is required";
  if (!isStock) return message;
  switch (detail?.code) {
    case "invalid_type":
      return `must be ${TYPE_NAMES[detail.expected] ?? detail.expected}`;
    case "invalid_key":
      return detail.issues[0]?.message ?? message;
    case "invalid_value":
      return `is not a known value${suggestion(typeof value === "string" ? value : "", detail.values.map(String))}`;
    case "too_small":
      if (typeof value !== "number") return Number(detail.minimum) === 1 ? "must not be empty" : message;
      return `must be ${detail.inclusive ? "at least" : "more than"} ${detail.minimum}`;
    case "too_big":
      if (typeof value !== "number") return message;
      return `must be ${detail.inclusive ? "at most" : "less than"} ${detail.maximum}`;
    default:
      return message;
  }
}
