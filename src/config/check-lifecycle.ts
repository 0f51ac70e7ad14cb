import type { KeyPath } from "./key-path.js";
import type { LoadedDriver } from "./read-drivers.js";
import type { Reading } from "./reading.js";
import type { GroupSettings, PartialSettings } from "./schema/settings-schema.js";
import type { ValidParts } from "./schema/valid-parts.js";
import type { CountOrPercent } from "./types.js";

type Group = ValidParts<GroupSettings>;

/** The rules that tie `replace`, `repair`, `schedules` and `wakeForPinnedPods` to other keys. */
export function checkLifecycle(
  { groups = [], kubernetes }: PartialSettings,
  drivers: ReadonlyMap<string, LoadedDriver>,
  reading: Reading,
): void {
  const howToWatchPods = !reading.isWritten([], "kubernetes")
    ? "add the kubernetes section"
    : kubernetes?.watchPods === false && "set kubernetes.watchPods: true";
  for (const [index, group = {}] of groups.entries()) {
    const at = ["groups", index];
    const needsPods = ["replace", "repair"].filter((key) => reading.isSet(...at, key));
    if (group.wakeForPinnedPods) needsPods.push("wakeForPinnedPods");
    for (const key of howToWatchPods ? needsPods : []) {
      reading.error([...at, key], `needs to see the cluster's pods; ${howToWatchPods}, or remove ${key}`);
    }
    const kind = drivers.get(group.driver ?? "")?.definition.kind;
    if (group.wakeForPinnedPods && kind !== undefined && kind !== "pool") {
      reading.error([...at, "wakeForPinnedPods"], `is only for pools, and this is a ${kind} driver; remove it`);
    }
    checkReplace(group, at, reading);
    checkRepair(group, at, reading);
    checkSchedules(group, at, reading);
  }
}

function checkReplace({ replace = {} }: Group, at: KeyPath, reading: Reading): void {
  const isZero = (amount: ValidParts<CountOrPercent> = {}): boolean => Object.values(amount).includes(0);
  if (!isZero(replace.maxSurge) || !isZero(replace.maxUnavailable)) return;
  reading.error(
    [...at, "replace", "maxSurge"],
    "is 0 and so is maxUnavailable, so nothing could be replaced; write maxSurge: 1 to add the new machine first, " +
      "or maxUnavailable: 1 to remove the old one first",
  );
}

function checkRepair({ repair }: Group, at: KeyPath, reading: Reading): void {
  if (reading.isWritten(at, "repair") && !reading.isSet(...at, "repair")) {
    reading.error([...at, "repair"], "is empty; write repair: {} to switch it on, or remove the key to leave it off");
  }
  for (const [index, condition] of repair?.conditions?.entries() ?? []) {
    if (condition?.type !== "Ready" || condition.status !== "True") continue;
    reading.error(
      [...at, "repair", "conditions", index],
      "would repair every Node that is Ready; remove it, since repair.after covers those that are not",
    );
  }
}

function checkSchedules({ schedules = [], minSize, maxSize }: Group, at: KeyPath, reading: Reading): void {
  for (const [index, { minSize: raised } = {}] of schedules.entries()) {
    const path = [...at, "schedules", index, "minSize"];
    if (raised === undefined) continue;
    if (maxSize !== undefined && raised > maxSize) {
      reading.error(path, `is ${raised}, which is more than maxSize (${maxSize}); lower it, or raise maxSize`);
    } else if (minSize !== undefined && raised < minSize) {
      reading.warn(path, `has no effect, because the largest minimum counts and the group's own is ${minSize}`);
    }
  }
}
