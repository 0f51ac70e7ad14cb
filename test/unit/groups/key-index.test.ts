import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { KeyIndex } from "../../../src/groups/match/key-index.js";

const KEYS = ["a", "b", "c", "d"];
const GROUPS = ["one", "two", "three"];

test("a key is held by the groups that last published it, in whatever order, and each change names the others", () => {
  const publications = fc.array(fc.tuple(fc.constantFrom(...GROUPS), fc.shuffledSubarray(KEYS)));
  fc.assert(
    fc.property(publications, (script) => {
      const index = new KeyIndex();
      const published = new Map<string, string[]>();
      const holds = (group: string, key: string) => published.get(group)?.includes(key) ?? false;
      for (const [group, keys] of script) {
        const changed = KEYS.filter((key) => holds(group, key) !== keys.includes(key));
        published.set(group, keys);
        const rivals = GROUPS.filter((other) => other !== group && changed.some((key) => holds(other, key)));
        expect(index.publish(group, new Set(keys))).toEqual(new Set(rivals));
        for (const key of KEYS) {
          expect(index.holders(key).toSorted()).toEqual(GROUPS.filter((each) => holds(each, key)).sort());
        }
      }
    }),
    { seed: 1 },
  );
});
