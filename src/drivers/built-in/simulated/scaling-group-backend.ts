import { randomInt } from "node:crypto";
import { plural } from "../../../support/text.js";
import type { ScalingGroupBackend } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import type { Cloud, Scope } from "./cloud.js";
import type { MachineSpec } from "./schemas.js";

export function scalingGroupBackend(cloud: Cloud): ScalingGroupBackend<MachineSpec> {
  const hasGap = (scope: Scope): boolean => cloud.machinesOf(scope).size < cloud.desiredSize(scope);

  // In every group, because what one gives up may be what another is waiting for.
  const fillGaps = (): void => {
    for (const scope of cloud.scopes()) {
      while (hasGap(scope) && !cloud.shortage(scope)) {
        const name = scope.group.namePrefix + randomInt(36 ** 5, 36 ** 6).toString(36);
        if (!cloud.machine(name)) cloud.start(scope, name);
      }
    }
  };

  return {
    list: (context) =>
      cloud.read(context, (now) => {
        const listing = { desiredSize: cloud.desiredSize(context), machines: cloud.listingOf(context, now) };
        if (!hasGap(context)) return listing;
        const message = cloud.shortage(context) ?? "the quota was used up when the group was last resized";
        return { ...listing, error: { code: "out-of-capacity", message } };
      }),
    resize: (size, context) =>
      cloud.change(context, () => {
        const live = cloud.machinesOf(context).size;
        if (size < live) {
          throw new DriverError("rejected", `a size of ${size} would terminate ${plural(live - size, "machine")}`);
        }
        cloud.setDesiredSize(context, size);
        fillGaps();
      }),
    restart: ({ name }, context) => cloud.change(context, () => cloud.restart(context, name)),
    delete: ({ name }, context) =>
      cloud.change(context, () => {
        const machine = cloud.machinesOf(context).get(name);
        if (!machine) return undefined;
        const removal = cloud.remove(machine);
        cloud.setDesiredSize(context, Math.max(cloud.desiredSize(context) - 1, 0));
        fillGaps();
        return removal;
      }),
  };
}
