import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { valueAt, type KeyPath } from "../key-path.js";

/** Gives the keys that the schema knows in the map at a path: none, if its library cannot describe it. */
export function knownKeysOf(schema: StandardSchemaV1): (path: KeyPath) => string[] {
  const root = jsonSchemaOf(schema);
  return (path) => {
    let nodes = alternativesOf(root);
    for (const key of path) nodes = nodes.flatMap((node) => alternativesOf(childOf(node, key)));
    return [...new Set(nodes.flatMap((node) => Object.keys(valueAt(node, ["properties"]) ?? {})))];
  };
}

function jsonSchemaOf(schema: StandardSchemaV1): unknown {
  const { jsonSchema } = schema["~standard"] as Partial<StandardJSONSchemaV1.Props>;
  try {
    return jsonSchema?.input({ target: "draft-07", libraryOptions: { unrepresentable: "any" } });
  } catch {
    // Only the suggestions are lost.
    return undefined;
  }
}

function childOf(node: unknown, key: string | number): unknown {
  if (typeof key === "number") return valueAt(node, ["items"]);
  return valueAt(node, ["properties", key]) ?? valueAt(node, ["additionalProperties"]);
}

function alternativesOf(node: unknown): unknown[] {
  const branches = ["anyOf", "oneOf", "allOf"].flatMap((keyword) => valueAt(node, [keyword]) ?? []);
  return [node, ...branches.flatMap(alternativesOf)];
}
