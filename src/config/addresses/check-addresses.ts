import { ADDRESS_VARIABLES } from "../../drivers/kit/address-variables.js";
import { variablesIn } from "../../support/placeholders.js";
import { formatKeyPath, leavesOf, type KeyPath } from "../key-path.js";
import type { LoadedDriver } from "../read-drivers.js";
import type { GroupMachine } from "../read-machines.js";
import type { Reading } from "../reading.js";
import type { PartialSettings } from "../schema/settings-schema.js";
import { addressPoolOf, usableRanges } from "./address-pool.js";
import type { AddressSettings } from "./addresses-schema.js";
import { formatIp, holds, overlapsIn, startOf } from "./ip-range.js";

interface Addressed {
  readonly at: KeyPath;
  readonly settings: AddressSettings;
}

/** The rules that tie a group's `addresses` to its other keys and to other groups. */
export function checkAddresses(
  { groups = [] }: PartialSettings,
  drivers: ReadonlyMap<string, LoadedDriver>,
  machines: readonly GroupMachine[],
  reading: Reading,
): void {
  const addressed: Addressed[] = [];
  for (const [index, { addresses, driver = "", maxSize = 0 } = {}] of groups.entries()) {
    const at = ["groups", index, "addresses"];
    const kind = drivers.get(driver)?.definition.kind ?? "machines";
    const { userData, recipe } = machines[index] ?? {};
    checkPlaceholders({ userData, machine: recipe?.machineAsRead }, ["groups", index], reading);
    if (reading.isSet(...at) && kind !== "machines") {
      reading.error(at, `cannot be given out, because a ${kind} driver does not create machines one by one; remove it`);
    } else if (addresses && !reading.hasErrorAt(at)) {
      // With no error under it, no part is missing.
      const settings = addresses as AddressSettings;
      addressed.push({ at, settings });
      const { size } = addressPoolOf(settings);
      if (size === 0) {
        reading.error([...at, "ranges"], "hold nothing but the gateway, nameserver, network or broadcast addresses");
      } else if (size < maxSize) {
        reading.warn(at, `has only ${size} to give out, so the group cannot reach its maxSize of ${maxSize}`);
      }
    }
  }
  checkOverlaps(addressed, reading);
}

/** Looks through all of `machine`, since only its driver knows which keys are templates. */
function checkPlaceholders(values: object, group: KeyPath, reading: Reading): void {
  const addresses = [...group, "addresses"];
  for (const [path, value] of leavesOf(values, group)) {
    if (typeof value !== "string") continue;
    const used = variablesIn(value);
    const variable = ADDRESS_VARIABLES.find((name) => used.has(name));
    if (variable !== undefined && !reading.isSet(...addresses)) {
      reading.error(path, `uses kubellows.${variable}, which needs the group's addresses`);
    } else if (used.has("gateway") && !reading.isSet(...addresses, "gateway")) {
      reading.error(path, "uses kubellows.gateway, which needs addresses.gateway");
    }
  }
}

function checkOverlaps(groups: readonly Addressed[], reading: Reading): void {
  const written = groups.flatMap(({ at, settings }) =>
    settings.ranges.map((range, index) => ({ ...range, path: [...at, "ranges", index] })),
  );
  for (const [range, other] of overlapsIn(written)) {
    const from = formatIp(startOf(range));
    reading.error(range.path, `overlaps ${formatKeyPath(other.path)} at ${from}; an address can be in only one range`);
  }
  for (const { at, settings } of groups) {
    const usable = usableRanges(settings);
    for (const other of groups) {
      const { gateway, nameservers } = other.settings;
      const taken = [gateway, ...nameservers].find((ip) => ip && usable.some((range) => holds(range, ip)));
      if (!taken) continue;
      const role = taken === gateway ? "the gateway" : "a nameserver";
      reading.error([...at, "ranges"], `hold ${formatIp(taken)}, which is ${role} in ${formatKeyPath(other.at)}`);
    }
  }
}
