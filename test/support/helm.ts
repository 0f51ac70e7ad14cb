import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { parseAllDocuments } from "yaml";
import { packagePath } from "../../src/support/package-path.js";
import { scratchDirectory } from "./scratch.js";

export const CHART = packagePath("charts/kubellows");

export interface HelmOptions {
  /** Later ones win, as with several `--values`. */
  values?: object[];
  /** Without it, Helm has no cluster. */
  kubeconfig?: string;
}

/** Runs Helm with none of the user's own settings. It rejects with what Helm said. */
export async function helm(args: string[], { values = [], kubeconfig }: HelmOptions = {}) {
  const home = scratchDirectory();
  const files = values.map((layer, index) => {
    writeFileSync(join(home, `${index}.json`), JSON.stringify(layer));
    return `--values=${join(home, `${index}.json`)}`;
  });
  const env = { PATH: process.env.PATH, HOME: home, KUBECONFIG: kubeconfig ?? join(home, "none") };
  return (await promisify(execFile)("helm", [...args, ...files], { env, maxBuffer: 2 ** 26 })).stdout;
}

/** The objects of a release named kubellows, in a namespace of that name. */
export async function renderChart(...values: object[]) {
  const text = await helm(["template", "kubellows", CHART, "--namespace=kubellows"], { values });
  const objects = parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
  const find = (kind: string, name = "kubellows") =>
    objects.find((object) => object.kind === kind && object.metadata.name === name);
  return { text, objects, find };
}
