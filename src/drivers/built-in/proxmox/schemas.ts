import { z } from "zod";
import { apiUrl, tlsSchema } from "../../kit/http-options.js";
import { machineFields, memoryLimitFields } from "../../kit/hypervisor/machine-fields.js";

const vmId = z.int().min(100).max(999_999_999);
const identifier = z.string().regex(/^[a-z\d][\w.-]*$/i, "may hold only letters, digits, '.', '_' and '-'");

export const optionsSchema = z.strictObject({
  url: apiUrl("https://pve.example.com:8006"),
  tokenId: z.string().regex(/^(?=[!-~]+$)[^=]+@[\w.-]+![\w.-]+$/, "must look like USER@REALM!TOKEN"),
  tokenSecret: z.string().regex(/^[!-~]+$/, "must be the token's secret alone, with no spaces"),
  // Without its rule against `insecure` beside a fingerprint, which this driver has always taken.
  tls: z.strictObject(tlsSchema.shape).default({}),
  region: identifier,
  pool: z
    .string()
    .regex(/^[\w.-]+(\/[\w.-]+)*$/, "must be the name of a resource pool")
    .optional(),
  vmIds: z
    .strictObject({ min: vmId, max: vmId })
    .refine(({ min, max }) => min <= max, "min must not be more than max")
    .default({ min: 100_000, max: 999_999 }),
  ...memoryLimitFields,
});

export const machineSchema = z
  .strictObject({
    template: z.union([vmId, z.string().min(1)], "must be a template's VM id or name"),
    seedStorage: identifier,
    nodes: z.array(identifier).min(1).optional(),
    fullClone: z.boolean().default(false),
    storage: identifier.optional(),
    ...machineFields,
  })
  .refine(({ fullClone, storage }) => fullClone || storage === undefined, {
    path: ["storage"],
    error: "needs fullClone: true, because a linked clone stays on its template's storage",
  });

export type ProxmoxOptions = z.output<typeof optionsSchema>;
export type ProxmoxMachine = z.output<typeof machineSchema>;
