// Module hooks that let plain Node import the tests' helpers, which are TypeScript.
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { transformFile } from "@swc/core";

export function resolve(specifier, context, next) {
  const source = specifier.startsWith(".") && new URL(specifier.replace(/\.js$/, ".ts"), context.parentURL);
  const isOurs = source && source.pathname.endsWith(".ts") && !source.pathname.includes("/node_modules/");
  return isOurs && existsSync(source) ? { url: source.href, shortCircuit: true } : next(specifier, context);
}

export async function load(url, context, next) {
  if (!url.endsWith(".ts")) return next(url, context);
  const { code } = await transformFile(fileURLToPath(url), {
    jsc: { parser: { syntax: "typescript" }, target: "es2022" },
  });
  return { format: "module", source: code, shortCircuit: true };
}
