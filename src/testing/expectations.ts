import type { Machine, MachineRef } from "../drivers/contract.js";
import type { Listing } from "../drivers/listing.js";
import { someOf } from "../support/text.js";
import { named, type Pending, type Probe } from "./probe.js";
import type { Check } from "./suite.js";

const NAMES_SHOWN = 5;
const IDENTIFIERS = ["id", "providerId", "nodeName", "systemUuid"] as const;

export function namesOf(machines: readonly MachineRef[]): string {
  return someOf(
    machines.map(({ name }) => name),
    NAMES_SHOWN,
  );
}

export function describeState({ name, state, error }: Machine): string {
  return `${name} is ${state}${error ? ` (${error.code}: ${error.message})` : ""}`;
}

/** Pending until the machine runs. Throws once it has failed. */
export function pendingRunning(probe: Probe, listing: Listing, name: string): Pending | undefined {
  const [machine] = named(listing, name);
  if (!machine) return probe.soon(`${name} is not listed`);
  if (machine.state === "failed") throw new Error(describeState(machine), { cause: machine.error });
  return machine.state === "running" ? undefined : probe.inTime(describeState(machine));
}

/** A machine that is seen to be on its way out gets more time than one that a delete seems not to have reached. */
export function pendingGone(probe: Probe, machines: readonly Machine[]): Pending | undefined {
  const [first] = machines;
  if (!first) return undefined;
  const unmoved = machines.find((machine) => machine.state !== "stopping");
  const complaint = `${(unmoved ?? first).name} is still listed, as ${(unmoved ?? first).state}`;
  return unmoved ? probe.soon(complaint) : probe.inTime(complaint);
}

/** Throws unless the call that was just made left these machines alone. */
export async function expectUnharmed(probe: Probe, names: readonly string[], call: string): Promise<Listing> {
  await probe.outwaitLag();
  const listing = await probe.list();
  const harmedIn = (seen: Listing): string | undefined =>
    names.find((name) => named(seen, name).every((machine) => machine.state === "stopping"));
  if (harmedIn(listing) === undefined) return listing;
  // One listing proves nothing.
  await probe.outwaitLag();
  const second = await probe.list();
  const harmed = harmedIn(second);
  if (harmed !== undefined) throw new Error(`${call} removed ${harmed}`);
  return second;
}

/** Throws if two machines share an identifier, or if one differs from what was seen `before`. */
export function expectSoundIdentities(machines: readonly Machine[], before: readonly Partial<Machine>[]): void {
  for (const field of IDENTIFIERS) {
    for (const machine of machines) {
      const value = machine[field];
      if (value === undefined) continue;
      const twin = machines.find((other) => other.name !== machine.name && other[field] === value);
      if (twin) throw new Error(`${machine.name} and ${twin.name} both have the ${field} ${value}`);
      const earlier = before.filter(({ name }) => name === machine.name).flatMap((seen) => seen[field] ?? []);
      const changed = earlier.find((seen) => seen !== value);
      if (changed !== undefined) throw new Error(`the ${field} of ${machine.name} was ${changed}, and is now ${value}`);
    }
  }
}

export const IDENTITY_PROMISE = {
  id: "identity",
  promise: "id, providerId, nodeName and systemUuid are each machine's own, and do not change",
  remedy:
    "Take them from the backend, and leave out one that is not known yet. Report the same id from every function.",
} as const;

/** An aborted signal is the one fault that can be injected into any driver. */
export function completeListingCheck(probe: Probe, expectedNames: () => readonly string[]): Check {
  return {
    id: "complete-listing",
    promise: "list throws rather than leave machines out",
    remedy:
      "Let errors escape from list, and pass `signal` to what it waits for. " +
      "A machine that is missing from listings is taken to have vanished.",
    async run() {
      const listing = await probe.listAborted();
      const missing = listing && expectedNames().find((name) => named(listing, name).length === 0);
      if (missing !== undefined) throw new Error(`an aborted list returned a listing without ${missing}`);
    },
  };
}
