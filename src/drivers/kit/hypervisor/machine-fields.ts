import { z } from "zod";
import { parseQuantity } from "../../../support/quantity.js";
import type { DriverGroup } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { networkConfigSchema } from "./network-config.js";

export const MIB = 2 ** 20;

const HOW_TO_WRITE = "write a size with a unit, such as 512Mi or 8Gi";

/** A Kubernetes quantity, in bytes. Less than a mebibyte is taken for a forgotten unit. */
function byteSize(): z.ZodType<number, string | number> {
  return z.union([z.string(), z.number()], HOW_TO_WRITE).transform((value, context) => {
    const bytes = parseQuantity(String(value));
    if (bytes !== undefined && (bytes === 0 || bytes >= MIB)) return bytes;
    context.addIssue(HOW_TO_WRITE);
    return z.NEVER;
  });
}

const positiveSize = byteSize().refine((bytes) => bytes > 0, "must be more than 0");
const names = z.array(z.string().min(1)).default([]);

/** The part of `machine` that is the same for every hypervisor. */
export const machineFields = {
  cpus: z.int().min(1).optional(),
  memory: positiveSize.optional(),
  disk: positiveSize.optional(),
  networkConfig: networkConfigSchema.optional(),
  adopt: names,
  release: names,
};

export type MachineFields = z.output<z.ZodObject<typeof machineFields>>;

/** How much of a host's memory machines may take. */
export const memoryLimitFields = {
  reservedMemory: byteSize().prefault("1Gi"),
  memoryOvercommit: z.number().min(1).default(1),
};

export interface MachineSize {
  readonly cpus: number;
  readonly memoryMib: number;
  /** The least size of the boot disk. 0 leaves it as large as its image. */
  readonly diskMib: number;
}

/** How much of the resource the group's template promises the autoscaler, in base units. */
export function promised({ template }: Pick<DriverGroup, "template">, resource: string): number {
  return parseQuantity(template.capacity[resource] ?? "") ?? 0;
}

/** What `machine` says, else what the template promises the autoscaler, rounded up. */
export function machineSizeOf(group: DriverGroup<MachineFields>): MachineSize {
  const { id, machine } = group;
  const cpus = machine.cpus ?? Math.ceil(promised(group, "cpu"));
  const memoryMib = Math.ceil((machine.memory ?? promised(group, "memory")) / MIB);
  if (cpus <= 0 || memoryMib <= 0) {
    throw new DriverError(
      "rejected",
      `group ${id} needs cpu and memory in template.capacity, or cpus and memory in machine`,
    );
  }
  return { cpus, memoryMib, diskMib: Math.ceil((machine.disk ?? promised(group, "ephemeral-storage")) / MIB) };
}
