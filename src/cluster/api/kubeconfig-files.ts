import { dirname, resolve } from "node:path";
import { parseDocument, type Document } from "yaml";
import { z } from "zod";
import { readText } from "../../support/read-text.js";

// A workstation's file may hold the certificates of hundreds of clusters.
const LIMIT_MIB = 16;

// Tools write an unset field as null or as an empty string.
const text = z
  .string()
  .nullish()
  .transform((value) => value || undefined);
// kubectl reads YAML 1.1, in which `yes` and `on` are true.
const flag = z.union([z.boolean(), z.stringbool()]).nullish();
const listOf = <Item>(item: z.ZodType<Item>): z.ZodType<Item[], unknown> =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const contextSchema = z.object({ cluster: z.string(), user: text, namespace: text });

const clusterSchema = z.object({
  server: z.string().min(1),
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": flag,
  "tls-server-name": text,
  "proxy-url": text,
  "disable-compression": flag,
  extensions: listOf(z.object({ name: text, extension: z.unknown().optional() })),
});

const execSchema = z.object({
  command: z.string().min(1),
  args: listOf(z.coerce.string()),
  env: listOf(z.object({ name: z.string(), value: z.coerce.string().nullish() })),
  apiVersion: text,
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: text,
});

const userSchema = z.object({
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  token: text,
  tokenFile: text,
  // Not kubectl's spelling, but that of the JavaScript client.
  "token-file": text,
  username: text,
  password: text,
  as: text,
  "as-uid": text,
  "as-groups": listOf(z.string()),
  "as-user-extra": z.record(z.string(), listOf(z.string())).nullish(),
  "auth-provider": z.object({ name: text, config: z.record(z.string(), z.unknown()).nullish() }).nullish(),
  exec: execSchema.nullish(),
});

// Only the entries in use are checked further: one that another tool left half written does no harm.
const entries = listOf(z.looseObject({ name: z.coerce.string() }));
const fileSchema = z.object({
  "current-context": z.coerce.string().nullish(),
  contexts: entries,
  clusters: entries,
  users: entries,
});

export type Cluster = z.output<typeof clusterSchema>;
export type User = z.output<typeof userSchema>;
export type ExecConfig = z.output<typeof execSchema>;
type KubeconfigFile = z.output<typeof fileSchema> & { readonly path: string };

/** What a context stands for. Its paths are absolute. */
export interface Selection {
  readonly cluster: Cluster;
  readonly user: User;
  /** Where the user is defined, if in a file. */
  readonly userEntry?: { readonly path: string; readonly name: string };
  readonly namespace?: string;
}

export async function readKubeconfigDocument(path: string): Promise<Document> {
  const document = parseDocument(await readText(path, LIMIT_MIB), {
    logLevel: "error",
    merge: true,
    uniqueKeys: false,
  });
  // As with kubectl, only the first document counts.
  const fault = document.errors.find(({ code }) => code !== "MULTIPLE_DOCS");
  // Only the position is kept: the parser's message quotes the line, which may hold a credential.
  if (fault) throw new Error(`not valid YAML${fault.linePos ? ` at line ${fault.linePos[0].line}` : ""}`);
  return document;
}

export async function readKubeconfigFile(path: string): Promise<KubeconfigFile> {
  const value: unknown = (await readKubeconfigDocument(path)).toJS();
  return { ...checked(fileSchema, value ?? {}, ""), path: resolve(path) };
}

/** Merges as kubectl does: the first file to set the current context, or to define a name, wins. */
export function selectContext(files: readonly KubeconfigFile[], wanted?: string): Selection {
  const name = wanted || files.map((file) => file["current-context"]).find(Boolean);
  if (!name) {
    const known = files.flatMap(({ contexts }) => contexts.map((context) => context.name));
    throw new Error(known.length > 0 ? `current-context is not set. It has ${known.join(", ")}` : "it has no contexts");
  }
  const context = entryNamed(files, "context", name, contextSchema).value;
  const cluster = entryNamed(files, "cluster", context.cluster, clusterSchema);
  const inDirectoryOf = (file: string, path: string | undefined): string | undefined =>
    path && resolve(dirname(file), path);
  cluster.value["certificate-authority"] = inDirectoryOf(cluster.path, cluster.value["certificate-authority"]);
  const common = { cluster: cluster.value, namespace: context.namespace };

  const isDefined = files.some(({ users }) => users.some((user) => user.name === context.user));
  // Plain HTTP, as to `kubectl proxy`, needs no user.
  if (!context.user || (!isDefined && !/^https:/i.test(cluster.value.server))) return { ...common, user: userWith({}) };
  const { value: user, path } = entryNamed(files, "user", context.user, userSchema);
  user.tokenFile ??= user["token-file"];
  for (const key of ["client-certificate", "client-key", "tokenFile"] as const) {
    user[key] = inDirectoryOf(path, user[key]);
  }
  // A bare name is looked up on PATH.
  if (user.exec?.command.includes("/")) user.exec.command = resolve(dirname(path), user.exec.command);
  return { ...common, user, userEntry: { path, name: context.user } };
}

export function clusterWith(fields: Partial<z.input<typeof clusterSchema>>): Cluster {
  return clusterSchema.parse(fields);
}

export function userWith(fields: Partial<z.input<typeof userSchema>>): User {
  return userSchema.parse(fields);
}

function entryNamed<Value>(
  files: readonly KubeconfigFile[],
  kind: "context" | "cluster" | "user",
  name: string,
  schema: z.ZodType<Value>,
): { value: Value; path: string } {
  for (const file of files) {
    const entry = file[`${kind}s`].find((candidate) => candidate.name === name);
    if (entry) return { value: checked(schema, entry[kind] ?? {}, ` in the ${kind} ${name}`), path: file.path };
  }
  throw new Error(`there is no ${kind} named ${name}`);
}

function checked<Value>(schema: z.ZodType<Value>, value: unknown, where: string): Value {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const keys = result.error.issues.map((issue) => issue.path.join(".")).filter(Boolean);
  throw new Error(keys.length > 0 ? `missing or invalid${where}: ${keys.join(", ")}` : "the file is not a kubeconfig");
}
