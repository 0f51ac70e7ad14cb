import { z } from "zod";
import { formatAddress } from "../../../support/format-address.js";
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
};

export const optionsSchema = z.strictObject({ ...loginFields, ...poolOptionFields("30s") });

const hostSchema = z.strictObject({
  ...hostFields,
  address: endpointSchema("10.0.0.5 or '[fd00::5]:623'", 623),
  ...loginFields,
});

export const machineSchema = poolMachineSchema(hostSchema, ({ address }) => ({ address: formatAddress(address) }));

export type IpmiOptions = z.output<typeof optionsSchema>;
export type IpmiHost = z.output<typeof hostSchema>;
