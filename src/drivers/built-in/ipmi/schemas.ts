import { z } from "zod";
import { formatAddress } from "../../../support/format-address.js";
import { duration } from "../../kit/duration-schema.js";
import { endpointSchema } from "../../kit/bare-metal/endpoint.js";
import { hostFields, passwordSchema, poolMachineSchema, poolOptionFields } from "../../kit/bare-metal/pool-schemas.js";

const loginFields = {
  username: z
    .string()
    .regex(/^[ -~]{1,16}$/, "must be 1 to 16 ASCII characters, which is IPMI's limit")
    .optional(),
  password: passwordSchema
    .refine((password) => Buffer.byteLength(password) <= 20, "must be at most 20 bytes, which is IPMI's limit")
    .optional(),
  cipherSuite: z.int().min(1, "must be from 1 to 17; suite 0 checks no password").max(17).optional(),
  kgKey: passwordSchema
    .refine((key) => Buffer.byteLength(key) <= 20, "must be at most 20 bytes; for a key in hex, use kgKeyHex")
    .optional(),
  kgKeyHex: z
    .string()
    .regex(/^(0x)?([\da-f]{2}){1,20}$/i, "must be an even number of hex digits, 40 at most")
    .optional(),
  commandInterval: duration().optional(),
};

const oneKgKey = z.superRefine<{ kgKey?: string; kgKeyHex?: string }>(({ kgKey, kgKeyHex }, context) => {
  if (kgKey && kgKeyHex) context.addIssue({ code: "custom", path: ["kgKeyHex"], message: "cannot go with kgKey" });
});

export const optionsSchema = z.strictObject({ ...loginFields, ...poolOptionFields("30s") }).check(oneKgKey);

const hostSchema = z
  .strictObject({
    ...hostFields,
    address: endpointSchema("10.0.0.5 or '[fd00::5]:623'", 623),
    ...loginFields,
  })
  .check(oneKgKey);

export const machineSchema = poolMachineSchema(hostSchema, ({ address }) => ({ address: formatAddress(address) }));

export type IpmiOptions = z.output<typeof optionsSchema>;
export type IpmiHost = z.output<typeof hostSchema>;
