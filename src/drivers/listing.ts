import { z } from "zod";
import type { DriverKind, Machine, MachineError } from "./contract.js";

/** What `list` returned, in one shape for all kinds. Only a scaling group has a desired size or an error. */
export interface Listing {
  readonly machines: readonly Machine[];
  readonly desiredSize?: number;
  readonly error?: MachineError;
}

// Kubernetes supports 5,000 nodes. A size far beyond that is a driver's fault, and would fill memory with members.
const LARGEST_DESIRED_SIZE = 100_000;

// Other languages write an absent value as null or as an empty string.
const optionalText = z
  .string()
  .max(1024)
  .nullish()
  .transform((text) => text || undefined);

const errorSchema = z
  .object({
    code: z.string().min(1),
    message: z
      .string()
      .nullish()
      .transform((text) => text ?? ""),
  })
  .nullish()
  .transform((error) => error ?? undefined);

const listedMachineSchema = z.object({
  name: z.string().min(1).max(253),
  state: z.enum(["starting", "running", "stopping", "stopped", "failed", "unknown"]),
  error: errorSchema,
  id: optionalText,
  providerId: optionalText,
  nodeName: optionalText,
  systemUuid: optionalText,
  addresses: z
    .array(z.string().max(64))
    .nullish()
    .transform((addresses) => addresses ?? undefined),
  disabled: z
    .boolean()
    .nullish()
    .transform((disabled) => disabled ?? undefined),
});

export const machinesListingSchema = z.object({ machines: z.array(listedMachineSchema) });

export const scalingGroupListingSchema = machinesListingSchema.extend({
  desiredSize: z.int().min(0).max(LARGEST_DESIRED_SIZE),
  error: errorSchema,
});

/** Throws, naming the field, on a malformed listing: taking it as an empty one would drop live members. */
export function parseListing(kind: DriverKind, returned: unknown): Listing {
  const result =
    kind === "scaling-group"
      ? scalingGroupListingSchema.safeParse(returned)
      : machinesListingSchema.safeParse({ machines: returned });
  if (result.success) return result.data;
  const faults = result.error.issues
    .slice(0, 3)
    .map((issue) => `${z.core.toDotPath(issue.path) || "the listing"}: ${issue.message}`);
  throw new Error(`malformed listing: ${faults.join("; ")}`);
}
