export interface Finding {
  /** A problem stops something from working. A warning may, or will. */
  readonly status: "warning" | "problem";
  readonly text: string;
  readonly fix: string;
}

/** One line of the report. */
export type Result = Finding | { readonly status: "ok" | "skipped"; readonly text: string };

export const ok = (text: string): Result => ({ status: "ok", text });
export const skipped = (text: string): Result => ({ status: "skipped", text });
export const warning = (text: string, fix: string): Finding => ({ status: "warning", text, fix });
export const problem = (text: string, fix: string): Finding => ({ status: "problem", text, fix });

/** The results, or with none, the word that all is well. */
export function orOk(results: readonly Result[], text: string): Result[] {
  return results.length > 0 ? [...results] : [ok(text)];
}

/** The items by key, in the order in which the keys first appear. No list is empty. */
export function groupBy<Item, Key>(items: readonly Item[], keyOf: (item: Item) => Key): Map<Key, [Item, ...Item[]]> {
  const groups = new Map<Key, [Item, ...Item[]]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}
