import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { digestOf } from "../digest.js";
import { isPlainMap, type KeyPath } from "../key-path.js";
import { cannotRead, readText, UNDECODABLE } from "../../support/read-text.js";
import { Referenced, type Reading } from "../reading.js";

export type SecretReference = { readonly env: string } | { readonly file: string };

// Anchored at the end, because `tokenId` and `secretName` are not secrets.
const SECRET_KEY =
  /(pass(word|wd|phrase)|token|secret|credentials?|authorization|(api|access|secret|private)[-_]?key)$/i;
const URL_PASSWORD = /^([a-z][a-z0-9+.-]*:\/\/[^/:@]*:)([^/]+)(?=@)/i;

/** The text behind a reference, or undefined if it may be missing, or once the reason has been reported. */
export async function readReference(
  reference: SecretReference,
  path: KeyPath,
  reading: Reading,
): Promise<string | undefined> {
  const text = await textBehind(reference, path, reading);
  if (text !== undefined) reading.references.push([path, new Referenced(reference, digestOf(text))]);
  return text;
}

async function textBehind(reference: SecretReference, path: KeyPath, reading: Reading): Promise<string | undefined> {
  const fail = (message: string): undefined => void reading.error(path, message);
  const { env: variables = process.env, mayLack } = reading.surroundings;
  if ("env" in reference) {
    const { env } = reference;
    if (!/^[A-Za-z_][\w.-]*$/.test(env)) return fail("env takes the bare name of a variable, such as BMC_PASSWORD");
    const text = Object.hasOwn(variables, env) ? variables[env] : undefined;
    if (!text && mayLack?.(reference)) return undefined;
    return text || fail(`the environment variable ${env} is ${text === undefined ? "not set" : "empty"}`);
  }
  const file = resolve(reading.directory, reference.file);
  reading.files.add(file);
  if (mayLack && !existsSync(file) && mayLack(reference)) return undefined;
  try {
    const text = await readText(file);
    if (text.includes(UNDECODABLE)) return fail(`${file} is not valid UTF-8; save it as UTF-8`);
    return text.trim() === "" ? fail(`${file} is empty`) : text;
  } catch (error) {
    return fail(cannotRead(file, error));
  }
}

export interface ResolvedSecrets {
  readonly value: unknown;
  /** The references that could not be read, relative to `value`. What is wrong there is not reported again. */
  readonly unread: readonly KeyPath[];
}

/**
 * Replaces each `{ env }` and `{ file }` in a driver's `options` or a group's `machine`, and notes every secret.
 * The map itself is never a reference, so a driver may have `file` as its only option.
 */
export async function resolveSecrets(root: object, at: KeyPath, reading: Reading): Promise<ResolvedSecrets> {
  const unread: KeyPath[] = [];
  const visit = async (value: unknown, path: KeyPath): Promise<unknown> => {
    if (path.length > 0 && isReference(value)) {
      const text = await readReference(value, [...at, ...path], reading);
      const secret = "file" in value ? text?.replace(/\r?\n$/, "") : text;
      if (secret === undefined) unread.push(path);
      else reading.secrets.add(secret);
      // Not empty, so that a rule such as "a password or a token" is still met.
      return secret ?? "unread";
    }
    if (Array.isArray(value) || isPlainMap(value)) {
      const entries: [string | number, unknown][] = [];
      for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
        entries.push([key, await visit(item, [...path, key])]);
      }
      if (Array.isArray(value)) return entries.map(([, item]) => item);
      return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
    }
    if (typeof value === "string" || typeof value === "number") {
      const text = reading.source.spellingOf([...at, ...path]) ?? String(value);
      const secret = isSecretKey(path.findLast((key) => typeof key === "string")) ? text : URL_PASSWORD.exec(text)?.[2];
      if (secret) reading.secrets.add(secret);
    }
    return value;
  };
  return { value: await visit(root, []), unread };
}

/** The value as it was written, with the secrets that stand in it blanked, and references under a secret's key too. */
export function withoutSecrets(value: unknown): unknown {
  return blanked(value, (secret) => !isPlainMap(secret) || isReference(secret));
}

/** The same, but every reference stays. */
export function withoutInlineSecrets(value: unknown): unknown {
  return blanked(value, (secret) => !isPlainMap(secret));
}

function blanked(value: unknown, isBlanked: (secret: unknown) => boolean, key?: string): unknown {
  if (Array.isArray(value)) return value.map((item) => blanked(item, isBlanked, key));
  if (isSecretKey(key) && typeof value !== "boolean" && isBlanked(value)) return "";
  if (typeof value === "string") return value.replace(URL_PASSWORD, "$1");
  if (!isPlainMap(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, blanked(item, isBlanked, name)]));
}

function isSecretKey(key: string | undefined): boolean {
  return key !== undefined && SECRET_KEY.test(key);
}

export function isReference(value: unknown): value is SecretReference {
  return isPlainMap(value) && Object.keys(value).length === 1 && typeof (value.env ?? value.file) === "string";
}
