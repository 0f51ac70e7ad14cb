import { isIPv6 } from "node:net";
import { z } from "zod";
import { hostFields, passwordSchema, poolMachineSchema, poolOptionFields } from "../../kit/bare-metal/pool-schemas.js";
import { isSafeForSecrets, tlsSchema } from "../../kit/http-options.js";

function faultIn(url: URL): string | undefined {
  if (url.username || url.password) return "must not hold a user name or a password; use username and password";
  if (url.search || url.hash) return "must not have a query or a fragment";
  if (isSafeForSecrets(url)) return undefined;
  return "must start with https://, because requests carry the password; http:// is only for a loopback address";
}

const addressSchema = z.string().transform((text, context) => {
  const refuse = (fault: string): never => (context.addIssue(fault), z.NEVER);
  const whole = text.includes("://") ? text : `https://${isIPv6(text) ? `[${text}]` : text}`;
  if (!URL.canParse(whole)) return refuse("must be host, host:port or a URL, such as https://10.0.0.5");
  const url = new URL(whole);
  const fault = faultIn(url);
  if (fault) return refuse(fault);
  const path = url.pathname.replace(/\/+$/, "");
  return { origin: url.origin, systemPath: /^(\/redfish(\/v1(\/Systems)?)?)?$/.test(path) ? undefined : path };
});

const loginFields = {
  username: z
    .string()
    .regex(/^[^\p{Cc}:]+$/u, "must not be empty, or hold a colon or a control character")
    .optional(),
  password: passwordSchema.optional(),
  authentication: z.enum(["basic", "session"]).optional(),
  tls: tlsSchema.safeExtend({ legacy: z.boolean().optional() }).optional(),
};

export const optionsSchema = z.strictObject({ ...loginFields, ...poolOptionFields("30s") });

const hostSchema = z
  .strictObject({
    ...hostFields,
    address: addressSchema,
    systemId: z.union([z.string().min(1), z.int().transform(String)], "must be a system's Id").optional(),
    ...loginFields,
  })
  .refine(({ address, systemId }) => systemId === undefined || address.systemPath === undefined, {
    path: ["systemId"],
    error: "cannot go with a path in the address, which names the system already",
    when: ({ issues }) => issues.length === 0,
  });

export const machineSchema = poolMachineSchema(hostSchema, ({ address, systemId }) => ({
  address: `${address.origin} ${systemId ?? address.systemPath?.replace("/redfish/v1/Systems/", "") ?? ""}`,
}));

export type RedfishOptions = z.output<typeof optionsSchema>;
export type RedfishHost = z.output<typeof hostSchema>;
