import { awaitsStart, hasJoined } from "../../model/member.js";
import { nodesAreFresh, type Observations } from "../../model/observations.js";
import { sameOr, withChanges } from "../../model/with-changes.js";
import { mapMembers, planEach, type Step } from "../step.js";

/** Revokes each bootstrap token once its member has joined or gone. The create itself mints it. */
export const joinToken: Step = {
  learn(group, seen) {
    const record = mapMembers(group, ({ member }) => withoutRevoked(member, seen));
    const tombstones = record.tombstones.map((tombstone) => withoutRevoked(tombstone, seen));
    return withChanges(record, { tombstones: sameOr(record.tombstones, tombstones) });
  },

  // Saved before the token is minted, so that no crash can leave one behind.
  update: (group, { config }) =>
    config.userData?.usesJoinToken
      ? mapMembers(group, ({ member }) => (awaitsStart(member) ? withChanges(member, { holdsToken: true }) : member))
      : group.record,

  plan: ({ record }, seen) =>
    planEach(
      nodesAreFresh(seen)
        ? [...record.tombstones, ...record.members.filter((member) => member.holdsToken && hasJoined(member))]
        : [],
      ({ name, holdsToken }) => holdsToken && { operation: "revokeToken", subject: name },
    ),
};

function withoutRevoked<Holder extends { readonly name: string; readonly holdsToken?: boolean }>(
  holder: Holder,
  seen: Observations,
): Holder {
  if (!holder.holdsToken) return holder;
  const isRevoked = !seen.nodes || seen.attempts.last("revokeToken", holder.name)?.result.status === "ok";
  return isRevoked ? withChanges(holder, { holdsToken: undefined } as Partial<Holder>) : holder;
}
