import { amend } from "../amend.js";
import { newMembers } from "../member.js";
import type { KindRules } from "./rules.js";

/** Machines that are created under the names of their members. The other kinds override these rules. */
export const machinesRules: KindRules = {
  reusesMachines: false,
  room: () => Infinity,
  add(count, record, world) {
    const added = newMembers(count, record, world).map((member) => amend(member, { machineName: member.name }));
    return { ...record, members: [...record.members, ...added] };
  },
  afterRemoval: (record) => record,
  isAbsent: (machine) => machine === undefined,
  ownsNode: () => true,
  welcome: () => ({}),
  sweepsAfter: (member) => !member.adopted,
  vanishGraceMs: (_survey, world) => world.config.vanishGraceMs,
  align: (survey) => survey.record,
  plan: (shared) => shared,
};
