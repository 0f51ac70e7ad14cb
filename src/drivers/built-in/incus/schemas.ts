import { z } from "zod";
import { apiUrl, mutualTlsSchema } from "../../kit/http-options.js";
import { machineFields } from "../../kit/hypervisor/machine-fields.js";

const name = z.string().min(1);
const httpUrl = apiUrl("https://incus.example.com:8443, or unix:///var/lib/incus/unix.socket");

/** As `incus remote add` takes it, with or without the slashes. */
export function socketPathOf(url: string): string | undefined {
  return /^(?:unix:(?:\/\/)?)?(\/.+)$/.exec(url)?.[1];
}

export const optionsSchema = z
  .strictObject({ url: z.string(), tls: mutualTlsSchema.optional(), project: name.default("default") })
  .superRefine(({ url, tls }, context) => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    if (socketPathOf(url) !== undefined) return tls && refuse("tls", "has no use with a Unix socket");
    const fault = httpUrl.safeParse(url).error?.issues[0];
    if (fault) return refuse("url", fault.message);
    if (url.startsWith("https:") && !tls?.cert)
      refuse("tls", "needs cert and key: the server knows its clients by them");
  });

/** What the driver sets itself, and what to use instead. */
const OWN_KEYS: readonly (readonly [RegExp, string])[] = [
  [/^limits\.(cpu|memory)$/, "is set from cpus and memory, or from the template"],
  [/^(cloud-init|user)\.user-data$/, "is set from the group's userData"],
  [/^(cloud-init|user)\.network-config$/, "is set from networkConfig, or from the group's addresses"],
  [/^(user\.kubellows|volatile)\./, "is set for each instance, and cannot be given"],
];

const instanceConfig = z
  .record(name, z.union([z.string(), z.number(), z.boolean()], "must be a plain value").transform(String))
  .superRefine((config, context) => {
    for (const key of Object.keys(config)) {
      const message = OWN_KEYS.find(([pattern]) => pattern.test(key))?.[1];
      if (message) context.addIssue({ code: "custom", path: [key], message });
    }
  });

export const machineSchema = z.strictObject({
  image: name,
  imageServer: z.url({ protocol: /^https$/, error: "must be the https URL of a simplestreams server" }).optional(),
  type: z.enum(["container", "virtual-machine"]).default("container"),
  profiles: z.array(name).default(["default"]),
  target: name.optional(),
  network: name.optional(),
  storagePool: name.optional(),
  config: instanceConfig.default({}),
  ...machineFields,
});

export type IncusOptions = z.output<typeof optionsSchema>;
export type IncusMachine = z.output<typeof machineSchema>;
