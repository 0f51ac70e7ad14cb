import { createHash } from "node:crypto";
import { z } from "zod";
import type { Machine } from "../../contract.js";

/** A machine that exists, or a host that is on. Its state follows from the time, so booting writes nothing. */
export const simulatedMachineSchema = z.object({
  name: z.string(),
  /** The owner and the group's id. */
  groupKey: z.string(),
  systemUuid: z.string(),
  bootId: z.string(),
  listedAt: z.number(),
  bootedAt: z.number(),
  failsToBoot: z.boolean(),
});

export type SimulatedMachine = Readonly<z.output<typeof simulatedMachineSchema>>;

export function providerIdOf(name: string): string {
  return `simulated://${name}`;
}

/** Made from the name, so that a host keeps it while it is off. */
export function systemUuidOf(name: string): string {
  const hex = createHash("sha256").update(`simulated/${name}`).digest("hex");
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}

export function idOf({ bootId }: SimulatedMachine): string {
  return `sim-${bootId.slice(-12)}`;
}

export function isRunning(machine: SimulatedMachine, now: number): boolean {
  return now >= machine.bootedAt && !machine.failsToBoot;
}

export function listingEntryOf(machine: SimulatedMachine, now: number): Machine {
  const { name, systemUuid } = machine;
  const identity = { name, providerId: providerIdOf(name), systemUuid };
  if (now < machine.bootedAt) return { ...identity, state: "starting" };
  if (!machine.failsToBoot) return { ...identity, state: "running" };
  return { ...identity, state: "failed", error: { code: "boot-failed", message: "simulated failure to boot" } };
}
