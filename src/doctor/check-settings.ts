import type { Config } from "../config/types.js";
import { formatDuration } from "../support/duration.js";
import { someOf } from "../support/text.js";
import { ok, orOk, problem, skipped, warning, type Finding, type Result } from "./result.js";

type Settings = Pick<Config, "groups" | "warnings">;

// The configuration reader warns of these without knowing the autoscaler. They stand only while it is unknown here too.
const ABOUT_OPTIONS = /groups\[\d+\]\.autoscaling: /;
const ABOUT_PROVISION_TIME = /groups\[\d+\]\.provisionTimeout: /;

export function checkConfiguration({ warnings }: Settings): Result[] {
  const others = warnings.filter((text) => !ABOUT_OPTIONS.test(text) && !ABOUT_PROVISION_TIME.test(text));
  return orOk(
    others.map((text) => warning(text, "edit that line; docs/configuration.md describes each key")),
    "valid",
  );
}

/** `minor` is the 35 of cluster-autoscaler 1.35. */
export function checkGroupOptions({ groups, warnings }: Settings, minor: number | undefined): Result[] {
  const ids = someOf(groups.filter(({ autoscaling }) => autoscaling).map(({ id }) => id));
  if (ids === "") return [ok("no group has autoscaling overrides")];
  const fix = "remove autoscaling from the group, and use the autoscaler's own flags";
  if (minor === undefined)
    return standing(warnings, ABOUT_OPTIONS, `${fix}. If it is older, pass --autoscaler-version`);
  const lead = `${ids}: with autoscaling overrides, cluster-autoscaler 1.${minor} reads`;
  if (minor === 27 || minor === 28) {
    const text = `${lead} --max-node-provision-time as 0, and deletes new machines at once`;
    return [problem(text, `${fix}, or upgrade it`)];
  }
  if (minor < 35) return [ok(`cluster-autoscaler 1.${minor} takes overrides safely`)];
  return [warning(`${lead} --max-node-startup-time as 0, so a Node that is starting can cause a second scale-up`, fix)];
}

/** `flagMs` is the autoscaler's --max-node-provision-time. */
export function checkProvisionTime({ groups, warnings }: Settings, flagMs: number | undefined): Result[] {
  if (flagMs === undefined) {
    const fix = "shorten provisionTimeout. If the autoscaler's flag is raised already, pass --max-node-provision-time";
    const findings = standing(warnings, ABOUT_PROVISION_TIME, fix);
    const reason = "fine by default, but the autoscaler's own limit is not known; pass --max-node-provision-time";
    return findings.length > 0 ? findings : [skipped(reason)];
  }
  const findings = groups.flatMap(({ id, provisionTimeoutMs, autoscaling }) => {
    const overrideMs = autoscaling?.maxNodeProvisionTimeMs;
    const limitMs = overrideMs ?? flagMs;
    if (provisionTimeoutMs < limitMs) return [];
    const limit = overrideMs === undefined ? "--max-node-provision-time" : "autoscaling.maxNodeProvisionTime";
    const text =
      `${id}: provisionTimeout (${formatDuration(provisionTimeoutMs)}) is not shorter than ${limit} ` +
      `(${formatDuration(limitMs)}), so the autoscaler gives up on a machine before it is told why`;
    return [warning(text, `shorten provisionTimeout, or raise ${limit}`)];
  });
  return orOk(findings, "every provisionTimeout is shorter than the autoscaler's limit");
}

function standing(warnings: readonly string[], about: RegExp, fix: string): Finding[] {
  return warnings.filter((text) => about.test(text)).map((text) => warning(text, fix));
}
