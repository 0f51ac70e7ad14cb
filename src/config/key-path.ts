/** The keys and list positions that lead from the top of the configuration to one value. */
export type KeyPath = readonly (string | number)[];

/** A map as a parser gives it, as opposed to a list or an instance of a class. */
export function isPlainMap(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  // Not compared with Object.prototype, which differs between realms.
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

export function valueAt(root: unknown, path: KeyPath): unknown {
  let value = root;
  for (const key of path) {
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, key)) return undefined;
    value = (value as Record<string | number, unknown>)[key];
  }
  return value;
}

/** Each value that is neither a list nor a map, with its path after `path`. */
export function leavesOf(value: unknown, path: KeyPath = []): (readonly [KeyPath, unknown])[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => leavesOf(item, [...path, index]));
  if (isPlainMap(value)) return Object.entries(value).flatMap(([key, item]) => leavesOf(item, [...path, key]));
  return [[path, value]];
}

/** A copy of `root` with each path's value replaced, or removed for `undefined`. Untouched parts are shared. */
export function withValues(root: unknown, changes: Iterable<readonly [KeyPath, unknown]>): unknown {
  const copies = new Set<unknown>();
  const change = (container: unknown, [key, ...rest]: KeyPath, value: unknown): unknown => {
    if (key === undefined) return value;
    let copy = container as Record<string | number, unknown>;
    if (!copies.has(copy)) copies.add((copy = Object.assign(Array.isArray(copy) ? [] : {}, copy)));
    if (rest.length === 0 && value === undefined) delete copy[key];
    else copy[key] = change(copy[key], rest, value);
    return copy;
  };
  let result = root;
  for (const [path, value] of changes) result = change(result, path, value);
  return result;
}

/** `groups[0].template.labels["example.com/tier"]`. */
export function formatKeyPath(path: KeyPath): string {
  const parts = path.map((key) => {
    if (typeof key === "number") return `[${key}]`;
    if (/^[\w$-]{1,80}$/.test(key)) return `.${key}`;
    // A stray line of user data, or `password=...`, parses as a key. So only its first word is shown.
    const word = /^[\p{L}\p{N}_$./-]{0,80}/u.exec(key)?.[0] ?? "";
    return `["${word}${word === key ? "" : "..."}"]`;
  });
  return parts.join("").replace(/^\./, "");
}
