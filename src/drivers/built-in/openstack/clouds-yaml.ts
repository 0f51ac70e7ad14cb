import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { parseDocument } from "yaml";
import { z } from "zod";
import { messageOf } from "../../../support/text.js";
import { configDirectory } from "../../kit/config-path.js";
import { apiUrl, mutualTlsSchema } from "../../kit/http-options.js";
import type { TlsOptions } from "../../kit/http-request.js";

export const endpointInterface = z.enum(["public", "internal", "admin"]);

/** How to log in to one cloud, and which of its endpoints to use. */
export interface Cloud {
  readonly authUrl: string;
  /** The `auth` of Keystone's token request. */
  readonly auth: object;
  /** The password or secret in `auth`. */
  readonly secret: string;
  readonly region?: string;
  readonly interface: z.output<typeof endpointInterface>;
  readonly tls: TlsOptions;
}

/** The driver's own options, which outrank the file. */
interface Overrides extends Partial<Pick<Cloud, "region" | "interface" | "tls">> {
  readonly cloud?: string;
  readonly password?: string;
}

const optional = z
  .string()
  .optional()
  .transform((text) => text || undefined);

const interfaceName = z
  .string()
  .transform((name) => name.replace(/URL$/, ""))
  .pipe(endpointInterface)
  .optional();
const flag = z.stringbool("must be true or false");

const cloudSchema = z.object({
  auth: z.preprocess(
    (auth) => tidy(auth ?? {}),
    z
      .object({
        auth_url: z
          .string("is required, since profiles are not read")
          .pipe(apiUrl("https://keystone.example.com:5000/v3")),
      })
      .catchall(optional),
  ),
  auth_type: z
    .string()
    .regex(/^(v3)?(password|applicationcredential)$/, "must be v3applicationcredential or password")
    .optional(),
  region_name: optional,
  regions: z.array(z.union([z.string(), z.object({ name: z.string() }).transform(({ name }) => name)])).default([]),
  interface: interfaceName,
  endpoint_type: interfaceName,
  verify: flag.default(true),
  insecure: flag.default(false),
  cacert: optional,
  cert: optional,
  key: optional,
});

type Entry = z.output<typeof cloudSchema>;

/** Reads the file that OpenStack's own clients use. What it throws quotes none of the file's secrets. */
export function readCloud(text: string, overrides: Overrides): Cloud {
  const entry = entryIn(text, overrides.cloud);
  return {
    authUrl: entry.auth.auth_url,
    ...loginOf(entry, overrides.password),
    region: overrides.region ?? entry.region_name ?? (entry.regions.length === 1 ? entry.regions[0] : undefined),
    interface: overrides.interface ?? entry.interface ?? entry.endpoint_type ?? "public",
    tls: overrides.tls ?? tlsOf(entry),
  };
}

function entryIn(text: string, wanted: string | undefined): Entry {
  // Every value but null stays text, so that a password such as 007 keeps its zeros.
  const document = parseDocument(text, { schema: "failsafe", customTags: ["null"], merge: true });
  const [error] = document.errors;
  if (error) throw new Error(`is not valid YAML at line ${error.linePos?.[0].line}`);
  const file = z.object({ clouds: z.record(z.string(), z.unknown()) }).safeParse(document.toJS());
  const names = Object.keys(file.data?.clouds ?? {});
  if (names.length === 0) throw new Error("must be the text of a clouds.yaml; to read a file, write { file: PATH }");
  const name = wanted ?? (names.length === 1 ? names[0] : undefined);
  if (name === undefined || !names.includes(name)) {
    throw new Error(`has the clouds ${names.join(", ")}: set the option cloud to one of them`);
  }
  return parse(cloudSchema, tidy(file.data?.clouds[name]), ["clouds", name]);
}

/** To OpenStack's clients, a hyphen in a key is an underscore, and a key with no value is not set. */
function tidy(map: unknown): unknown {
  if (typeof map !== "object" || map === null) return map;
  const entries = Object.entries(map).filter(([, value]) => value !== null);
  return Object.fromEntries(entries.map(([key, value]) => [key.replaceAll("-", "_"), value]));
}

function loginOf(
  { auth, auth_type: type = "" }: Entry,
  givenPassword: string | undefined,
): Pick<Cloud, "auth" | "secret"> {
  const lacks = (what: string): never => {
    throw new Error(`has no ${what}`);
  };
  const domainOf = (owner: "user" | "project"): object | undefined => {
    const id = auth[`${owner}_domain_id`] ?? auth.domain_id;
    const name = auth[`${owner}_domain_name`] ?? auth.domain_name;
    return id ? { id } : name ? { name } : undefined;
  };
  const defaultDomain = auth.default_domain_name
    ? { name: auth.default_domain_name }
    : { id: auth.default_domain_id ?? auth.default_domain ?? "default" };
  const domain = domainOf("user") ?? defaultDomain;
  const user = (): object =>
    auth.user_id ? { id: auth.user_id } : { name: auth.username ?? lacks("username"), domain };

  if (type.endsWith("applicationcredential") || auth.application_credential_secret) {
    const { application_credential_id: id, application_credential_name: name } = auth;
    const secret = auth.application_credential_secret ?? lacks("application_credential_secret");
    const credential = id ? { id } : { name: name ?? lacks("application_credential_id"), user: user() };
    // It is bound to its project, and Keystone refuses a scope.
    const identity = { methods: ["application_credential"], application_credential: { ...credential, secret } };
    return { auth: { identity }, secret };
  }
  const password =
    givenPassword ?? auth.password ?? lacks("password, which a download leaves out: set the option password");
  const projectId = auth.project_id ?? auth.tenant_id;
  const project = projectId
    ? { id: projectId }
    : {
        name: auth.project_name ?? auth.tenant_name ?? lacks("project_id or project_name"),
        domain: domainOf("project") ?? domain,
      };
  const identity = { methods: ["password"], password: { user: { ...user(), password } } };
  return { auth: { identity, scope: { project } }, secret: password };
}

function tlsOf({ verify, insecure, cacert, cert, key }: Entry): TlsOptions {
  const read = (path: string | undefined): string | undefined => {
    try {
      return path && readFileSync(resolve(configDirectory(), path.replace(/^~(?=\/)/, homedir)), "utf8");
    } catch (error) {
      throw new Error(`names a file that cannot be read (${messageOf(error)}); the option tls can take its place`, {
        cause: error,
      });
    }
  };
  const trust = verify && !insecure ? { ca: read(cacert) } : { insecure: true };
  return parse(mutualTlsSchema, { ...trust, cert: read(cert), key: read(key) }, ["tls"]);
}

function parse<T>(schema: z.ZodType<T>, value: unknown, at: string[]): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new Error(
    result.error.issues.map(({ path, message }) => `${[...at, ...path].join(".")}: ${message}`).join("; "),
  );
}
