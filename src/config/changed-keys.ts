import { isDeepStrictEqual } from "node:util";
import { formatKeyPath, isPlainMap, valueAt, type KeyPath } from "./key-path.js";
import { Referenced } from "./reading.js";
import type { Config } from "./types.js";

// Down to `groups.ID.machine.KEY`. What lies deeper in a driver's values may be the user's data, keys included.
const DEEPEST = 4;
// The only values that are ever shown.
const PLAIN_VALUES = ["minSize", "maxSize", "paused"] as const;

export interface ChangedKey {
  /** With a group's id in place of its position: `groups.workers.maxSize`. */
  readonly key: string;
  /** Such as "added" or "5 to 10". It holds no secret. */
  readonly detail?: string;
  /** The groups whose own settings, or whose driver's, it is among. None for a group that was removed. */
  readonly groupIds: readonly string[];
}

/** The keys that differ between two configurations, with those whose file or variable now holds something else. */
export function changedKeys(before: Config, after: Config): ChangedKey[] {
  const changes = [...differences(byGroupId(before.written), byGroupId(after.written), [])];
  return changes.map(({ path, detail }) => {
    const [section, name, field] = path;
    const key = formatKeyPath(path);
    if (section !== "groups") {
      const users = after.groups.filter(({ driver }) => section === "drivers" && driver === name);
      return { key, detail, groupIds: users.map(({ id }) => id) };
    }
    const groupIds = after.groups.filter(({ id }) => id === name).map(({ id }) => id);
    const plain = PLAIN_VALUES.find((each) => each === field);
    const [from, to] = [before, after].map(({ groups }) => plain && groups.find(({ id }) => id === name)?.[plain]);
    return { key, detail: plain ? `${from} to ${to}` : detail, groupIds };
  });
}

function* differences(before: unknown, after: unknown, path: KeyPath): Iterable<{ path: KeyPath; detail?: string }> {
  if (isDeepStrictEqual(before, after)) return;
  if (path.length < DEEPEST && isPlainMap(before) && isPlainMap(after)) {
    for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
      yield* differences(valueAt(before, [key]), valueAt(after, [key]), [...path, key]);
    }
  } else if (before instanceof Referenced && after instanceof Referenced && before.digest !== after.digest) {
    yield { path, detail: "through a file or a variable" };
  } else {
    yield { path, detail: before === undefined ? "added" : after === undefined ? "removed" : undefined };
  }
}

/** A group that moves in the list has not changed. */
function byGroupId(written: object): object {
  const groups = valueAt(written, ["groups"]);
  const entries = (Array.isArray(groups) ? groups : []).map((group: unknown) => [valueAt(group, ["id"]), group]);
  return { ...written, groups: Object.fromEntries(entries) as object };
}
