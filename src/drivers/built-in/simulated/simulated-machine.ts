import { createHash } from "node:crypto";
import { z } from "zod";
import type { Machine } from "../../contract.js";
import { POD_FATES } from "./schemas.js";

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
  /** Set by the first restart, since the id is otherwise made from the boot id. */
  id: z.string().optional(),
  address: z.string().optional(),
  // From the group's `machine` as it was when the machine was created.
  image: z.string().optional(),
  joins: z.boolean().optional(),
  pods: z.enum(POD_FATES).optional(),
  hangAfter: z.number().optional(),
  restartCures: z.boolean().optional(),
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

export function idOf({ id, bootId }: SimulatedMachine): string {
  return id ?? `sim-${bootId.slice(-12)}`;
}

export function isRunning(machine: SimulatedMachine, now: number): boolean {
  return now >= machine.bootedAt && !machine.failsToBoot;
}

/** When its kubelet falls silent. The machine is still listed as running. */
export function hangsAt({ bootedAt, hangAfter = Infinity }: SimulatedMachine): number {
  return bootedAt + hangAfter;
}

export function isCuredByRestart(machine: SimulatedMachine, now: number): boolean {
  return now >= hangsAt(machine) && machine.restartCures !== false;
}

export function listingEntryOf(machine: SimulatedMachine, now: number): Machine {
  const { name, systemUuid, address } = machine;
  const identity = { name, providerId: providerIdOf(name), systemUuid, ...(address && { addresses: [address] }) };
  if (now < machine.bootedAt) return { ...identity, state: "starting" };
  if (!machine.failsToBoot) return { ...identity, state: "running" };
  return { ...identity, state: "failed", error: { code: "boot-failed", message: "simulated failure to boot" } };
}
