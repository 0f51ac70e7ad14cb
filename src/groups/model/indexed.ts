/** Finds an item of a list that never changes by its key. The index is made at the first look-up, and goes with the list. */
export function indexedBy<Item>(
  keyOf: (item: Item) => string,
): (items: readonly Item[] | undefined, key: string | undefined) => Item | undefined {
  const indexes = new WeakMap<readonly Item[], ReadonlyMap<string, Item>>();
  return (items, key) => {
    if (!items || key === undefined) return undefined;
    let index = indexes.get(items);
    if (!index) indexes.set(items, (index = new Map(items.map((item) => [keyOf(item), item]))));
    return index.get(key);
  };
}
