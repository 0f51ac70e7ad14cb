import { plural } from "../support/text.js";
import type { Read } from "./facts.js";
import type { Right } from "./needed-rights.js";
import { groupBy, ok, orOk, problem, skipped, warning, type Result } from "./result.js";

export interface ReviewedRight extends Right {
  readonly allowed: boolean;
}

export function checkRights(reviewed: Read<readonly ReviewedRight[]>): Result[] {
  if ("error" in reviewed) return [skipped(`the API server would not say: ${reviewed.error}`)];
  const denied = reviewed.value.filter(({ allowed }) => !allowed);
  const rules = groupBy(denied, ({ feature, resource, name }) => `${feature} ${resource} ${name === undefined}`);
  const findings = [...rules.values()].map((rights) => {
    const [{ feature, group, resource, namespace, isOptional }] = rights;
    const verbs = [...new Set(rights.map(({ verb }) => verb))].join(", ");
    const names = [...new Set(rights.flatMap(({ name }) => name ?? []))].join(", ");
    const rule = `apiGroups: ["${group}"], resources: [${resource}], ${names && `resourceNames: [${names}], `}verbs: [${verbs}]`;
    return (isOptional ? warning : problem)(
      `may not ${verbs} ${resource}${namespace ? ` in ${namespace}` : ""}, which ${feature} needs`,
      `bind a ${namespace ? `Role in ${namespace}` : "ClusterRole"} with { ${rule} }`,
    );
  });
  return orOk(findings, `has all ${plural(reviewed.value.length, "right")} that its features need`);
}

export function checkDefinitions(installed: Read<boolean>): Result[] {
  if ("error" in installed) return [skipped(installed.error)];
  if (installed.value) return [ok("nodegroups and groupmembers are installed")];
  return [
    problem(
      "kubernetes.statusResources is on, but the definitions of nodegroups and groupmembers are not both installed",
      "kubectl apply -f charts/kubellows/crds/",
    ),
  ];
}
