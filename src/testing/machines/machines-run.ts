import type { Machine } from "../../drivers/contract.js";
import { expectUnharmed, namesOf } from "../expectations.js";
import { named, type Probe } from "../probe.js";
import { MissingSafeguard } from "../suite.js";
import type { TestMachines } from "./test-machines.js";

/** What the checks of one run share. */
export interface MachinesRun {
  readonly probe: Probe;
  readonly machines: TestMachines;
  readonly first: string;
  /** Created together, and the bystanders when the first is deleted. */
  readonly pair: readonly [string, string];
  readonly raced: string;
  /** What create and list have said about each machine so far. */
  readonly seen: Partial<Machine>[];
}

export async function awaitListed({ probe }: MachinesRun, name: string): Promise<void> {
  await probe.until((listing) => {
    if (named(listing, name).length > 0) return undefined;
    return probe.soon(`${name} is not listed (the listing has ${namesOf(listing.machines) || "nothing"})`);
  });
}

export async function expectOnlyOne({ probe }: MachinesRun, name: string): Promise<void> {
  const { length } = named(await expectUnharmed(probe, [name], "the second create"), name);
  if (length === 1) return;
  const found = `there are ${length} machines named ${name}`;
  // Setting listLag is how a driver says that its backend cannot keep this promise.
  throw probe.limits.listLagMs > 0 ? new MissingSafeguard(found) : new Error(found);
}
