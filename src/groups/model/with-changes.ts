import { isDeepStrictEqual } from "node:util";

// Identity is how the engine tells that there is nothing to save or announce, so these keep what did not change.

/**
 * The value with the changes, or the very same object if nothing differs. Use it rather than a spread for whatever
 * there is one of for each member: V8 gives every `{ ...value, newKey }` a hidden class of its own, and a walk over a
 * thousand of those is several times slower.
 */
export function withChanges<Value extends object>(value: Value, changes: Partial<Value>): Value {
  for (const key in changes) if (changes[key] !== value[key]) return Object.assign({}, value, changes);
  return value;
}

/** `before` if both hold the same items. */
export function sameOr<Item>(before: readonly Item[], after: readonly Item[]): readonly Item[] {
  return before.length === after.length && before.every((item, index) => item === after[index]) ? before : after;
}

/** `before` if both are deeply equal. */
export function equalOr<Value>(before: Value, after: Value): Value {
  return isDeepStrictEqual(before, after) ? before : after;
}
