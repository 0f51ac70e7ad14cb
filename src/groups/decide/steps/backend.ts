import { isSameBackend } from "../../../drivers/runtime/driver-config.js";
import { namePrefixOf } from "../../../drivers/runtime/driver-group.js";
import type { GroupRecord } from "../../../state/group-record.js";
import { countsTowardsTarget } from "../../model/member.js";
import type { Observations } from "../../model/observations.js";
import { equalOr, withChanges } from "../../model/with-changes.js";
import type { Step } from "../step.js";

/** Notes which driver the machines belong to, so that no other is ever asked to delete them. */
export const backend: Step = {
  update({ record, members }, seen) {
    // State from before this was noted must not take the word of a driver that knows none of its machines.
    const isTrusted = record.backend || members.length === 0 || members.some(({ machine }) => machine);
    return isTrusted ? withChanges(record, { backend: equalOr(record.backend, seen.driver.identity) }) : record;
  },
};

/** Why the group's driver must not be used for that record. */
export function wrongDriverFor(record: GroupRecord, seen: Observations): string | undefined {
  const { backend: former, members } = record;
  const { identity } = seen.driver;
  if (!former || members.length === 0) return undefined;
  // A twin with the same options is no rename while the former is still there.
  const isTwin = former.name !== identity.name && seen.driverNames.includes(former.name);
  if (isSameBackend(former, identity) && !isTwin) return undefined;
  // Only we make up such names, so a driver that lists them all leads to the same place.
  const prefix = namePrefixOf(seen.owner, seen.config.id);
  const names = members.filter(countsTowardsTarget).map(({ machineName = "" }) => machineName);
  if (names.some((name) => name.startsWith(prefix)) && names.every((name) => seen.listing?.byName.has(name)))
    return undefined;
  return (
    `group ${seen.config.id} has members from the driver ${former.name} (${former.use}), but now has the driver ` +
    `${identity.name} (${identity.use}); give it back its driver, or give the new group another id. ` +
    "To rename a driver, change nothing else in it at the same time"
  );
}
