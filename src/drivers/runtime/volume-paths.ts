import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { register, type LoadHook, type ResolveHook } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

let isRegistered = false;

/**
 * A file in a ConfigMap's or a Secret's volume is a link into a folder that the kubelet replaces at every update. Node
 * knows a module by its real path, so `import.meta.url` would soon lead nowhere. This has such modules keep the path
 * that they were imported by. It starts a thread, so it does nothing for a module that lives anywhere else.
 */
export function keepVolumePaths(file: string): void {
  if (isRegistered || !isInVolume(file)) return;
  isRegistered = true;
  register(import.meta.url);
}

/** Node calls this for every import, once this module is registered. */
export const resolve: ResolveHook = (specifier, context, next) => {
  const url = /^(\.{0,2}\/|file:)/.test(specifier) ? new URL(specifier, context.parentURL) : undefined;
  const isKept = url?.protocol === "file:" && isInVolume(fileURLToPath(url)) && existsSync(url);
  return isKept ? { url: url.href, shortCircuit: true } : next(specifier, context);
};

/** Without its source, a CommonJS module is left to the older loader, which goes by the real path again. */
export const load: LoadHook = async (url, context, next) => {
  const loaded = await next(url, context);
  const isKept = loaded.format === "commonjs" && url.startsWith("file:") && isInVolume(fileURLToPath(url));
  if (!isKept) return loaded;
  const text = (await readFile(new URL(url), "utf8")).replace(/^#!.*/, "");
  // The `require` that Node gives such a module cannot load kubellows, an ES module, so it gets the usual one.
  return { ...loaded, source: `((require) => {${text}\n})(require("node:module").createRequire(__filename));` };
};

function isInVolume(path: string): boolean {
  const parent = dirname(path);
  return parent !== path && (existsSync(join(parent, "..data")) || isInVolume(parent));
}
