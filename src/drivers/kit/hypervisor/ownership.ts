import { createHash } from "node:crypto";
import type { CallContext, Machine, MachineRef, StaticAddress } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import type { MachineFields } from "./machine-fields.js";

type Context = CallContext<Pick<MachineFields, "adopt" | "release">>;

/** What a create writes on a machine. */
export interface Mark {
  readonly owner: string;
  readonly group: string;
  /** The name that it was created with, which it keeps here even if it is renamed in the hypervisor. */
  readonly name: string;
  /** Its static IP address. It is no part of the machine's identity. */
  readonly ip?: string;
}

export interface Guest {
  readonly id: string;
  readonly name: string;
  readonly mark?: Mark;
}

type Standing = "created" | "adopted" | "released" | "foreign";

export function standingOf({ name, mark }: Guest, { owner, group }: Context): Standing {
  if (mark && (mark.owner !== owner || mark.group !== group.id)) return "foreign";
  if (group.machine.release.includes(name)) return "released";
  if (mark) return "created";
  return group.machine.adopt.includes(name) ? "adopted" : "foreign";
}

/** The guest that an earlier create of this name left, if any. Throws `conflict` if the name is otherwise in use. */
export function guestToResume<G extends Guest>(guests: readonly G[], name: string, context: Context): G | undefined {
  if (!/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name)) {
    throw new DriverError("rejected", `${JSON.stringify(name)} cannot be a hostname: it is not a DNS label`);
  }
  refuseIfReleased(name, context);
  const named = guests.filter((guest) => guest.name === name);
  const created = named.find((guest) => standingOf(guest, context) === "created");
  if (!created && named[0]) throw notOurs(named[0]);
  return created;
}

/** The guests that a delete may destroy. Throws `conflict` if the name exists but none of them is meant. */
export function guestsToDelete<G extends Guest>(guests: readonly G[], { name, id }: MachineRef, context: Context): G[] {
  refuseIfReleased(name, context);
  const named = guests.filter((guest) => guest.name === name);
  const created = named.filter((guest) => standingOf(guest, context) === "created");
  if (created.length > 0 || !named[0]) return created;
  const adopted = named.filter((guest) => standingOf(guest, context) === "adopted");
  if (adopted.length === 0) throw notOurs(named[0]);
  // With no mark to go by, the name alone could mean a namesake or a successor.
  const meant = adopted.filter((guest) => id === undefined || guest.id === id);
  if (new Set(meant.map((guest) => guest.id)).size === 1) return meant;
  const found = adopted.map((guest) => guest.id).join(" and ");
  const reason = id === undefined ? "so it is not clear which is meant" : `not ${id}`;
  throw new DriverError("conflict", `the name ${name} belongs to ${found}, ${reason}`);
}

/** The guest that a restart may reset: the first that a delete would destroy. Throws `rejected` if there is none. */
export function guestToRestart<G extends Guest>(guests: readonly G[], machine: MachineRef, context: Context): G {
  const [guest] = guestsToDelete(guests, machine, context);
  if (!guest) throw new DriverError("rejected", `there is no machine named ${machine.name} to restart`);
  return guest;
}

/** The same on every attempt, and different for every owner, group and name. */
export function machineDigest({ owner, group, name }: Mark): Buffer {
  return createHash("sha256")
    .update(JSON.stringify([owner, group, name]))
    .digest();
}

/** The digest as a UUID of version 8. */
export function machineUuidOf(mark: Mark): string {
  const hex = machineDigest(mark).toString("hex");
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5");
}

/** Starts the names of a machine's files. The hash keeps them apart from any file that someone else named. */
export function fileStemOf(mark: Mark): string {
  return `${mark.name}-${machineDigest(mark).toString("hex", 0, 4)}`;
}

export function markFor(name: string, { owner, group }: Context, address?: StaticAddress): Mark {
  return { owner, group: group.id, name, ...(address && { ip: address.ip }) };
}

/** What a listed machine takes from its mark and its standing. */
export function ownershipFieldsOf(guest: Guest, context: Context): Pick<Machine, "addresses" | "disabled"> {
  const ip = guest.mark?.ip;
  return {
    ...(ip !== undefined && { addresses: [ip] }),
    // Left out of the listing, it would count as vanished, and lose its Node and its address.
    ...(standingOf(guest, context) === "released" && { disabled: true }),
  };
}

function refuseIfReleased(name: string, { group }: Context): void {
  if (group.machine.release.includes(name)) {
    throw new DriverError("conflict", `${name} is named in machine.release, so it is left alone`);
  }
}

function notOurs({ name, mark }: Guest): DriverError {
  const holder = mark ? `belongs to group ${mark.group} of ${mark.owner}` : "was not created by kubellows";
  return new DriverError("conflict", `a machine named ${name} exists, and it ${holder}`);
}
