import type { GroupRecord, Member } from "../../state/group-record.js";
import { hasComeUp } from "./member.js";
import type { Observations } from "./observations.js";

export type MemberChange =
  | { readonly before: Member | undefined; readonly after: Member }
  | { readonly before: Member; readonly after: undefined };

/** The members that were added, changed or removed between two records. */
export function memberChanges(earlier: GroupRecord, later: GroupRecord): MemberChange[] {
  if (earlier.members === later.members) return [];
  const changes: MemberChange[] = [];
  // Members keep their order, so most need no look-up.
  let common = 0;
  for (const after of later.members) {
    const before = earlier.members[common];
    if (before?.name !== after.name) break;
    if (before !== after) changes.push({ before, after });
    common++;
  }
  const remaining = new Map(earlier.members.slice(common).map((member) => [member.name, member]));
  for (const after of later.members.slice(common)) {
    const before = remaining.get(after.name);
    remaining.delete(after.name);
    if (before !== after) changes.push({ before, after });
  }
  for (const before of remaining.values()) changes.push({ before, after: undefined });
  return changes;
}

export function cameUp(changes: readonly MemberChange[], seen: Observations): Member[] {
  return changes.flatMap(({ before, after }) =>
    before && after && hasComeUp(after, seen) && !hasComeUp(before, seen) ? [after] : [],
  );
}
