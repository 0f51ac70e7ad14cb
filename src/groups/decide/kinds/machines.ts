import { withChanges } from "../../model/with-changes.js";
import { newMembers } from "../../model/member.js";
import type { KindRules } from "./rules.js";

/** Machines that are created under the names of their members. The other kinds override these rules. */
export const machinesRules: KindRules = {
  reusesMachines: false,
  room: () => Infinity,
  add(count, record, seen) {
    const added = newMembers(count, record, seen).map((member) => withChanges(member, { machineName: member.name }));
    return { ...record, members: [...record.members, ...added] };
  },
  afterRemoval: (record) => record,
  isAbsent: (machine) => machine === undefined,
  ownsNode: () => true,
  nodeChangeOnJoin: () => ({}),
  sweepsAfter: (member) => !member.adopted,
  vanishGraceMs: (_survey, seen) => seen.config.vanishGraceMs,
  syncWithBackend: (group) => group.record,
  plan: (shared) => shared,
};
