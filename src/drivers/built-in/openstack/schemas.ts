import { z } from "zod";
import { messageOf } from "../../../support/text.js";
import { apiUrl, mutualTlsSchema } from "../../kit/http-options.js";
import { machineFields } from "../../kit/hypervisor/machine-fields.js";
import { endpointInterface, readCloud, type Cloud } from "./clouds-yaml.js";

const text = z.string().min(1);
// Flavors often have ids such as 3.
const nameOrId = z.union([text, z.int().transform(String)], "must be a name or an id");

const fields = z.strictObject({
  authUrl: apiUrl("https://keystone.example.com:5000/v3").optional(),
  applicationCredential: z.strictObject({ id: text, secret: text }).optional(),
  cloudsYaml: text.optional(),
  cloud: text.optional(),
  password: text.optional(),
  region: text.optional(),
  interface: endpointInterface.optional(),
  tls: mutualTlsSchema.optional(),
  regionalProviderId: z.boolean().default(false),
});

export interface OpenstackOptions extends Cloud {
  readonly regionalProviderId: boolean;
}

export const optionsSchema = fields.transform((given, context): OpenstackOptions => {
  const refuse = (key: keyof typeof given, message: string): never => {
    context.addIssue({ code: "custom", path: [key], message });
    return z.NEVER;
  };
  const { authUrl, applicationCredential, cloudsYaml, regionalProviderId } = given;
  const among = (...keys: (keyof typeof given)[]): keyof typeof given | undefined =>
    keys.find((key) => given[key] !== undefined);

  if (cloudsYaml !== undefined) {
    const rival = among("authUrl", "applicationCredential");
    if (rival) return refuse(rival, "cannot go with cloudsYaml, which has its own");
    try {
      return { ...readCloud(cloudsYaml, given), regionalProviderId };
    } catch (error) {
      return refuse("cloudsYaml", messageOf(error));
    }
  }
  const stray = among("cloud", "password");
  if (stray) return refuse(stray, "has no effect without cloudsYaml");
  if (authUrl === undefined) return refuse("authUrl", "is required, unless you give cloudsYaml: { file: PATH }");
  if (!applicationCredential) return refuse("applicationCredential", "is required with authUrl");
  return {
    authUrl,
    auth: { identity: { methods: ["application_credential"], application_credential: applicationCredential } },
    secret: applicationCredential.secret,
    region: given.region,
    interface: given.interface ?? "public",
    tls: given.tls ?? {},
    regionalProviderId,
  };
});

export const machineSchema = z.strictObject({
  image: nameOrId,
  flavor: nameOrId,
  networks: z.array(nameOrId).min(1, "must name at least one network"),
  availabilityZone: nameOrId.optional(),
  securityGroups: z.array(nameOrId).default([]),
  keyPair: nameOrId.optional(),
  serverGroup: nameOrId.optional(),
  bootVolume: z.strictObject({ size: machineFields.disk.unwrap(), type: nameOrId.optional() }).optional(),
  configDrive: z.boolean().optional(),
  adopt: machineFields.adopt,
  release: machineFields.release,
});

export type OpenstackMachine = z.output<typeof machineSchema>;
