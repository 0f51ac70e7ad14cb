import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { packagePath } from "../../../src/support/package-path.js";
import { scratchDirectory } from "../../support/scratch.js";
import type { Cluster } from "./cluster.js";
import { autoscalerImage } from "./images.js";

const { CLUSTER_AUTOSCALER_BIN: binary, CLUSTER_AUTOSCALER_CHART: chart } = process.env;

export const haveAutoscaler = Boolean(binary && chart);
export const autoscalerImages = () => (binary && chart ? [autoscalerImage(binary)] : []);

/** The one code block of a page that holds this text. */
export function blockOf(page: string, text: string) {
  const blocks = [...readFileSync(packagePath(page), "utf8").matchAll(/^```\w+\n(.*?)^```$/gms)].map(
    ([, code]) => code,
  );
  const found = blocks.filter((code) => code.includes(text));
  if (found.length !== 1) throw new Error(`${found.length} blocks of ${page} hold ${text}`);
  return found[0];
}

/** Someone with a clone of a source tree, who types what the documentation says. */
export function reader(cluster: Cluster, source = packagePath("")) {
  const clone = scratchDirectory();
  cpSync(join(source, "charts"), join(clone, "charts"), { recursive: true });
  if (chart) {
    // In place of Helm's repository: a folder of that name, whose defaults make the autoscaler quick to scale down.
    const copy = join(clone, "autoscaler/cluster-autoscaler");
    cpSync(chart, copy, { recursive: true });
    const defaults = parse(readFileSync(join(copy, "values.yaml"), "utf8"));
    const timers = ["scale-down-unneeded-time", "scale-down-delay-after-add", "unremovable-node-recheck-timeout"];
    Object.assign(defaults.extraArgs, Object.fromEntries(timers.map((flag) => [flag, "20s"])));
    writeFileSync(join(copy, "values.yaml"), stringify(defaults));
  }
  const kubellows = `kubellows() { node ${packagePath("dist/cli/main.js")} "$@"; }`;
  const type = (commands: string) =>
    cluster.shell(`${kubellows}\n${commands.replace(/^helm repo add .*/m, "")}`, clone);
  return {
    type,
    follow: (page: string, text: string) => type(blockOf(page, text)),
    saveValues: (values: string | object) =>
      writeFileSync(join(clone, "values.yaml"), typeof values === "string" ? values : stringify(values)),
  };
}
