import { z } from "zod";
import { apiUrl, tlsSchema } from "../../kit/http-options.js";
import { machineFields } from "../../kit/hypervisor/machine-fields.js";

// XML has no way to write most control characters.
const line = z.string().regex(/^\P{Cc}+$/u, "must be one line of text, and not empty");

function inventoryPath(example: string): z.ZodType<string, string> {
  return line
    .transform((text) => text.trim().replace(/^\/+|\/+$/g, ""))
    .refine((path) => path.includes("/"), `must be a whole inventory path, such as ${example}`)
    .transform((path) => `/${path}`);
}

export const optionsSchema = z.strictObject({
  url: apiUrl("https://vcenter.example.com"),
  username: line,
  password: line,
  tls: tlsSchema.default({}),
});

export const machineSchema = z.strictObject({
  template: inventoryPath("/DATACENTER/vm/templates/debian"),
  folder: inventoryPath("/DATACENTER/vm/k8s"),
  resourcePool: inventoryPath("/DATACENTER/host/CLUSTER/Resources/k8s"),
  datastore: inventoryPath("/DATACENTER/datastore/ssd").optional(),
  network: inventoryPath("/DATACENTER/network/VM Network").optional(),
  fullClone: z.boolean().default(true),
  userDataKey: z
    .string()
    .regex(/^guestinfo(\.[\w-]+)+$/, "must look like guestinfo.userdata")
    .refine((key) => !key.startsWith("guestinfo.metadata"), "is taken by the machine's metadata")
    .default("guestinfo.userdata"),
  ...machineFields,
});

export type VsphereOptions = z.output<typeof optionsSchema>;
export type VsphereMachine = z.output<typeof machineSchema>;
