import { createHash } from "node:crypto";
import { isPlainMap } from "./key-path.js";

/** A hash in hexadecimal that does not depend on the order of keys, nor on whether a scalar was quoted. */
export function digestOf(value: unknown): string {
  const canonical = JSON.stringify(value, (_, item: unknown) => {
    if (typeof item === "number" || typeof item === "boolean" || typeof item === "bigint") return String(item);
    if (isPlainMap(item)) return Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)));
    // What an embedding program passes, such as a client, may be circular.
    return typeof item === "object" && !Array.isArray(item) ? undefined : item;
  });
  return createHash("sha256").update(canonical).digest("hex");
}
