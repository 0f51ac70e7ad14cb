const NOBODY: readonly string[] = [];

/** A set, or a map for its keys. */
type Keys = Pick<ReadonlyMap<string, unknown>, "size" | "has" | "keys">;

/** Which groups hold a key, such as an instance id. */
export class KeyIndex {
  /** Rises with every change. */
  version = 0;
  readonly #holders = new Map<string, readonly string[]>();
  readonly #published = new Map<string, Keys>();

  holders(key: string): readonly string[] {
    return this.#holders.get(key) ?? NOBODY;
  }

  /** Replaces the group's keys. Returns the other groups that hold a key which it took up or gave up. */
  publish(groupId: string, keys: Keys): Set<string> {
    const before = this.#published.get(groupId) ?? new Set<string>();
    const affected = new Set<string>();
    if (keys === before) return affected;
    const alone = [groupId];
    const set = (key: string, held: boolean): void => {
      this.version++;
      const others = this.holders(key).filter((holder) => holder !== groupId);
      for (const other of others) affected.add(other);
      if (held) this.#holders.set(key, others.length > 0 ? others.concat(groupId) : alone);
      else if (others.length > 0) this.#holders.set(key, others);
      else this.#holders.delete(key);
    };
    // Keys follow the members' order and the newest change most, so a common start spares nearly all look-ups.
    const [earlier, later] = [[...before.keys()], [...keys.keys()]];
    let common = 0;
    while (common < earlier.length && earlier[common] === later[common]) common++;
    for (const key of earlier.slice(common)) if (!keys.has(key)) set(key, false);
    for (const key of later.slice(common)) if (!before.has(key)) set(key, true);
    if (keys.size > 0) this.#published.set(groupId, keys);
    else this.#published.delete(groupId);
    return affected;
  }
}
