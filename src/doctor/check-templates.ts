import type { NodeRecord } from "../cluster/types.js";
import { ASSUMED_LABELS } from "../config/template-labels.js";
import type { NodeTemplate } from "../drivers/runtime/driver-group.js";
import { formatTaint, lastingTaints, type Taint } from "../support/taint.js";
import { OUT_OF_SERVICE_TAINT } from "../support/node-marks.js";
import { formatQuantity, hugePagesIn, isMeasuredInBytes } from "../support/quantity.js";
import { plural, someOf } from "../support/text.js";
import type { GroupFacts } from "./facts.js";
import { groupBy, orOk, skipped, warning, type Finding, type Result } from "./result.js";

// The kernel keeps some memory and a file system some disk, so capacity is always short of the nominal size.
const TOLERANCE = 0.1;
// Pods are fitted against allocatable, so a promise of too much there is held more tightly.
const OVERSTATED_ALLOCATABLE_TOLERANCE = 0.05;

interface Difference {
  /** The same for Nodes that differ in the same respect. */
  readonly subject: string;
  readonly text: string;
  readonly fix: string;
}

/** The autoscaler decides by the template whether a pod would fit a group that has had no Node yet. */
export function checkTemplates(groups: readonly GroupFacts[]): Result[] {
  const compared = groups.map((group) => ({ group, nodes: nodesOf(group) }));
  const count = compared.reduce((sum, { nodes }) => sum + nodes.length, 0);
  if (count === 0) return [skipped("no group has a Node to compare its template with")];
  const findings = compared.flatMap(({ group, nodes }) => compare(group, nodes));
  return orOk(findings, `${plural(count, "Node")} compared`);
}

function nodesOf({ kind, preview }: GroupFacts): NodeRecord[] {
  const { members = [], strays = [] } = preview?.group ?? {};
  const working = members.flatMap(({ member, node }) => (node?.ready === "True" && !member.deleting ? [node] : []));
  // A host that is off comes back as the Node that it was.
  const parked = strays.flatMap(({ machine, node }) => (kind === "pool" && node && !machine.disabled ? [node] : []));
  return [...working, ...parked];
}

function compare({ config: { id, template } }: GroupFacts, nodes: readonly NodeRecord[]): Finding[] {
  const differences = nodes.flatMap((node) =>
    [resourceDifferences, labelDifferences, taintDifferences]
      .flatMap((differencesOf) => differencesOf(template, node))
      .map((difference) => ({ ...difference, node: node.name })),
  );
  return [...groupBy(differences, ({ subject }) => subject).values()].map(([{ text, fix, node }, ...others]) => {
    const also = others.length > 0 ? ` (${someOf(others.map((other) => other.node))} too)` : "";
    return warning(`${id}: Node ${node} ${text}${also}`, fix);
  });
}

function resourceDifferences(template: NodeTemplate, node: NodeRecord): Difference[] {
  const extended = Object.keys(node.capacity).filter((name) => name.includes("/"));
  return [...new Set([...Object.keys(template.capacity), ...extended])].flatMap((name) => {
    const amountsOf = (section: "capacity" | "allocatable"): [promised: number, real: number] => [
      template[section][name] ?? 0,
      node[section][name] ?? 0,
    ];
    const section = (["capacity", "allocatable"] as const).find((each) => differs(name, each, ...amountsOf(each)));
    if (!section) return [];
    const [promised, real] = amountsOf(section);
    const text = `has ${section} ${name} ${readable(name, real)}, but the template says ${readable(name, promised)}`;
    const hugePages = name === "memory" ? hugePagesIn(template.capacity) : 0;
    const reserved = Math.max((template.capacity[name] ?? 0) - hugePages - real, 0);
    const fix =
      section === "capacity"
        ? `set template.capacity.${name} to ${readable(name, real)}, or correct the machine`
        : `set template.reserved.${name} to ${readable(name, reserved)}`;
    return [{ subject: `${section} ${name}`, text, fix }];
  });
}

function differs(name: string, section: "capacity" | "allocatable", promised: number, real: number): boolean {
  const isCounted = !isMeasuredInBytes(name) && (name !== "cpu" || section === "capacity");
  if (isCounted) return promised !== real;
  const tolerance = section === "allocatable" && promised > real ? OVERSTATED_ALLOCATABLE_TOLERANCE : TOLERANCE;
  return Math.abs(promised - real) > tolerance * Math.max(promised, real);
}

function readable(name: string, amount: number): string {
  return formatQuantity(name, isMeasuredInBytes(name) ? Math.round(amount / 2 ** 20) * 2 ** 20 : amount);
}

function labelDifferences(template: NodeTemplate, { labels }: NodeRecord): Difference[] {
  const assumed = Object.entries(ASSUMED_LABELS).filter(([key]) => key in labels);
  return Object.entries({ ...Object.fromEntries(assumed), ...template.labels }).flatMap(([key, value]) => {
    const real = labels[key];
    // A supplied label matters only while the Node starts.
    if (real === value || key === template.suppliedLabel) return [];
    const text =
      real === undefined
        ? `lacks the template's label ${key}=${value}`
        : `has the label ${key}=${real}, but the template says ${value}`;
    const fix = `make template.labels and the Node agree on ${key}; a Node is labelled only as it joins or is adopted`;
    return [{ subject: `label ${key}`, text, fix }];
  });
}

function taintDifferences(template: NodeTemplate, node: NodeRecord): Difference[] {
  // A pool's host that is off for a repair is out of service, and comes back without that taint.
  const lasting = (taints: readonly Taint[]): string[] =>
    lastingTaints(taints, template.startupTaints)
      .filter(({ key }) => key !== OUT_OF_SERVICE_TAINT)
      .map(formatTaint);
  const [promised, real] = [lasting(template.taints), lasting(node.taints)];
  const missing = promised
    .filter((taint) => !real.includes(taint))
    .map((taint) => ({
      subject: `missing ${taint}`,
      text: `lacks the template's taint ${taint}`,
      fix: "taint the Node, or take it out of template.taints. One that a daemon lifts belongs in template.startupTaints",
    }));
  const extra = real
    .filter((taint) => !promised.includes(taint))
    .map((taint) => ({
      subject: `extra ${taint}`,
      text: `has the taint ${taint}, which the template lacks`,
      fix: "add it to template.taints, or take it off the Node",
    }));
  return [...missing, ...extra];
}
