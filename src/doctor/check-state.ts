import { plural } from "../support/text.js";
import type { GroupFacts } from "./facts.js";
import { orOk, problem, type Result } from "./result.js";

const FIXES: readonly (readonly [RegExp, string])[] = [
  [/is damaged/, "restore it from a backup, or remove it: running machines are then adopted again"],
  [/newer version/, "run the version of kubellows that wrote it"],
  [/belongs to/, "correct clusterName, or give this installation a directory or namespace of its own"],
  [/has members from/, "put the former driver back, or give the new group another id"],
];

export function checkState(groups: readonly GroupFacts[]): Result[] {
  const findings = groups.flatMap(({ config, stateError }) => {
    if (stateError === undefined) return [];
    const fix = FIXES.find(([pattern]) => pattern.test(stateError))?.[1];
    return [problem(`${config.id}: ${stateError}`, fix ?? "let the user that kubellows runs as read and write it")];
  });
  return orOk(findings, `usable for ${plural(groups.length, "group")}`);
}
