import type { Abandoned } from "../status/types.js";
import { describeAbandoned } from "../status/wording.js";
import { orOk, warning, type Result } from "./result.js";

export function checkAbandoned({ groups, error }: Abandoned): Result[] {
  const findings = groups.map((group) =>
    warning(
      describeAbandoned(group),
      `put the group back and retire it, or remove the machines and their Nodes yourself. To end this report, delete ${group.storedIn ?? "its state"}`,
    ),
  );
  if (error !== undefined) {
    findings.push(warning(`cannot tell which groups were removed: ${error}`, "let kubellows list and read its state"));
  }
  return orOk(findings, "no group that was removed or renamed has machines");
}
