import { GROUP_LABEL } from "../support/node-marks.js";
import { formatDuration } from "../support/duration.js";
import { formatQuantity, hugePagesIn } from "../support/quantity.js";
import { isPlainMap, valueAt, type KeyPath } from "./key-path.js";
import { DEFAULT_PODS } from "./node-template.js";
import type { Reading } from "./reading.js";
import type { GroupSettings, PartialSettings } from "./schema/settings-schema.js";
import { closestTo, suggestion } from "../support/suggestion.js";
import { isLabelKey, LABEL_KEY_RULE, STANDARD_RESOURCES } from "./schema/template-schema.js";
import type { ValidParts } from "./schema/valid-parts.js";

type Group = ValidParts<GroupSettings>;
type Template = NonNullable<Group["template"]>;

const AUTOSCALER_PROVISION_TIME_MS = 15 * 60_000;

/** The rules that span a group's keys, or several groups. */
export function checkGroups({ groups, drivers }: PartialSettings, reading: Reading): void {
  if (groups?.length === 0) reading.warn(["groups"], "is empty, so there is nothing to scale");
  const firstUse = new Map<string, number>();
  for (const [index, group = {}] of groups?.entries() ?? []) {
    const at = ["groups", index];
    const { id, driver, minSize, maxSize, template = {} } = group;
    if (id !== undefined) {
      if (firstUse.has(id)) reading.error([...at, "id"], `duplicate id: groups[${firstUse.get(id)}] is ${id} too`);
      else firstUse.set(id, index);
    }
    if (driver !== undefined && drivers && !Object.hasOwn(drivers, driver)) {
      reading.error(
        [...at, "driver"],
        `there is no ${driver} under drivers${suggestion(driver, Object.keys(drivers))}`,
      );
    }
    if (minSize !== undefined && maxSize !== undefined && minSize > maxSize) {
      reading.error([...at, "minSize"], `is ${minSize}, which is more than maxSize (${maxSize})`);
    }
    checkResourceNames(template, [...at, "template"], reading);
    checkAmounts(template, [...at, "template"], reading);
    checkLabelsAndTaints(group, [...at, "template"], reading);
    warnOfAutoscalerTraps(group, at, reading);
  }
}

function checkResourceNames(template: Template, at: KeyPath, reading: Reading): void {
  for (const section of ["capacity", "reserved"] as const) {
    for (const [name, amount = 0] of Object.entries(template[section] ?? {})) {
      const path = [...at, section, name];
      if (STANDARD_RESOURCES.includes(name)) continue;
      if (!name.includes("/") && !/^(hugepages-\d+[KMG]i|attachable-volumes-.+)$/.test(name)) {
        const meant = /gpu/i.test(name) ? "nvidia.com/gpu" : closestTo(name, STANDARD_RESOURCES);
        const hint = meant ? `did you mean ${meant}?` : "an extended one needs a prefix, as in nvidia.com/gpu";
        reading.error(path, `unknown resource; ${hint}`);
      } else if (!isLabelKey(name)) reading.error(path, LABEL_KEY_RULE);
      else if (!Number.isInteger(amount)) reading.error(path, "must be a whole number");
    }
  }
}

function checkAmounts({ capacity, reserved = {} }: Template, at: KeyPath, reading: Reading): void {
  if (!capacity) return;
  const isGiven = (name: string): boolean => reading.isSet(...at, "capacity", name);
  for (const name of ["cpu", "memory", "pods"]) {
    if (capacity[name] === 0) reading.error([...at, "capacity", name], "must be more than 0");
    if (name !== "pods" && !isGiven(name)) {
      reading.warn(
        [...at, "capacity"],
        `has no ${name}, so a pod that requests any will not scale this group from zero`,
      );
    }
  }
  for (const [name, amount = 0] of Object.entries(reserved)) {
    const whole = isGiven(name) ? capacity[name] : name === "pods" ? DEFAULT_PODS : 0;
    if (whole === undefined || amount <= whole) continue;
    const [part, all] = [amount, whole].map((each) => formatQuantity(name, each));
    reading.error([...at, "reserved", name], `is ${part}, which is more than the capacity (${all})`);
  }
  const hugePages = hugePagesIn(capacity);
  if (hugePages > 0 && (capacity.memory ?? Infinity) - (reserved.memory ?? 0) <= hugePages) {
    reading.warn(
      [...at, "capacity", "memory"],
      `leaves nothing for pods beside ${formatQuantity("memory", hugePages)} of huge pages, so those are not taken off it; ` +
        "count them in capacity.memory, as a kubelet does, and not in reserved.memory",
    );
  }
}

function checkLabelsAndTaints({ id, template = {} }: Group, at: KeyPath, reading: Reading): void {
  const labels = valueAt(reading.source.value, [...at, "labels"]);
  for (const [key, value] of Object.entries(isPlainMap(labels) ? labels : {})) {
    const path = [...at, "labels", key];
    if (!isLabelKey(key)) {
      reading.error(path, `the key ${LABEL_KEY_RULE}`);
    } else if (key === "kubernetes.io/hostname") {
      reading.error(path, "differs from Node to Node, and the kubelet sets it; remove it");
    } else if (key === GROUP_LABEL && id !== undefined && (template.labels?.[key] ?? id) !== id) {
      reading.error(path, "is always the group's id, and kubellows sets it; remove it");
    } else if (value === null) {
      reading.error(path, 'null is ambiguous: write "" for an empty value, or "null" for that word');
    }
  }
  const seen = new Map<string, string>();
  for (const list of ["taints", "startupTaints"] as const) {
    for (const [index, taint] of template[list]?.entries() ?? []) {
      if (!taint) continue;
      const identity = `${taint.key}:${taint.effect}`;
      const first = seen.get(identity);
      if (first === list) reading.error([...at, list, index], `duplicate taint: ${identity} is there already`);
      else if (first)
        reading.error([...at, list, index], `${identity} is in taints too; keep it here if a daemon lifts it`);
      seen.set(identity, list);
    }
  }
}

function warnOfAutoscalerTraps({ autoscaling = {}, provisionTimeout = 0 }: Group, at: KeyPath, reading: Reading): void {
  if (Object.values(autoscaling).some((value) => value !== undefined)) {
    reading.warn(
      [...at, "autoscaling"],
      "with any override, cluster-autoscaler 1.35 and later drop --max-node-startup-time to 0 for this group: a new " +
        "Node counts as unready until it is Ready, which can cause a second scale-up. Prefer the autoscaler's own flags",
    );
  }
  const { maxNodeProvisionTime } = autoscaling;
  const limitMs = maxNodeProvisionTime ?? AUTOSCALER_PROVISION_TIME_MS;
  if (provisionTimeout < limitMs) return;
  const limit = maxNodeProvisionTime ? "autoscaling.maxNodeProvisionTime" : "the default --max-node-provision-time";
  reading.warn(
    [...at, "provisionTimeout"],
    `${formatDuration(provisionTimeout)} is not shorter than ${limit} (${formatDuration(limitMs)}), so the autoscaler ` +
      "gives up on a machine before it is told why; shorten this one, or raise that one",
  );
}
