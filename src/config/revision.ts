// A change to what these hashes cover would outdate every member of every fleet. Tests pin their values.
import { normalize } from "node:path";
import { withoutNamedMachines } from "../drivers/kit/machine-conventions.js";
import { parseDuration } from "../support/duration.js";
import { GROUP_LABEL } from "../support/node-marks.js";
import { parseQuantity } from "../support/quantity.js";
import { formatTaint } from "../support/taint.js";
import { digestOf } from "./digest.js";
import { isPlainMap, valueAt } from "./key-path.js";
import type { GroupSettings } from "./schema/settings-schema.js";
import { isReference, withoutSecrets } from "./source/secrets.js";
import { withUniformVariables } from "./user-data.js";

const DIGITS = 10;
const KUBELET_MAX_PODS = 110;

/** What a group's machines are made from. A pool has none: its hosts are not made from the configuration. */
export interface Recipe {
  /** As it was written. */
  readonly machine: object;
  /** The same with its secrets filled in, and each scalar as the driver's schema took it. */
  readonly machineAsRead: unknown;
  readonly userData?: string;
}

/** The hash in state of format 1. */
export function legacyRevisionOf(recipe: Recipe | undefined): string {
  return digestOf(recipe ? [withoutSecrets(withoutNamedMachines(recipe.machine)), recipe.userData] : []).slice(
    0,
    DIGITS,
  );
}

/** Covers only what the user wrote, and not how it is spelled, so that neither an upgrade nor a formatter changes it. */
export function revisionOf(recipe: Recipe | undefined, template: GroupSettings["template"]): string {
  const { capacity, reserved, labels, taints, startupTaints } = template;
  const parts = {
    machine: recipe && withoutSecrets(withoutNamedMachines(meaningOf(recipe.machineAsRead, recipe.machine))),
    userData: recipe?.userData === undefined ? undefined : withUniformVariables(recipe.userData).trimEnd(),
    capacity: { ...capacity, pods: capacity.pods === KUBELET_MAX_PODS ? undefined : capacity.pods },
    reserved: Object.fromEntries(Object.entries(reserved).filter(([, amount]) => amount !== 0)),
    labels: { ...labels, [GROUP_LABEL]: undefined },
    taints: taints.map(formatTaint).sort(),
    startupTaints: startupTaints.map(formatTaint).sort(),
  };
  return `v2-${digestOf(parts).slice(0, DIGITS)}`;
}

/** A driver's values with one spelling for each size and duration, and a secret's reference in place of its text. */
export function meaningOf(asRead: unknown, written: unknown, isRoot = true): unknown {
  if (!isRoot && isReference(written)) return "file" in written ? { file: normalize(written.file) } : written;
  const inner = (item: unknown, key: string | number): unknown => meaningOf(item, valueAt(written, [key]), false);
  if (Array.isArray(asRead)) return asRead.map(inner);
  if (isPlainMap(asRead)) {
    return Object.fromEntries(Object.entries(asRead).map(([key, item]) => [key, inner(item, key)]));
  }
  if (typeof asRead !== "string") return asRead;
  const durationMs = parseDuration(asRead);
  if (durationMs !== undefined) return `${durationMs}ms`;
  // Only with a unit: the versions 1.10 and 1.1 are one number.
  return (/[ikMGT]$/.test(asRead) ? parseQuantity(asRead) : undefined) ?? asRead;
}
