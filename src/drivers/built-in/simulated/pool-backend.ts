import type { DriverGroup, Machine, PoolBackend } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import type { Cloud } from "./cloud.js";
import type { PoolSpec } from "./schemas.js";
import { listingEntryOf, providerIdOf, systemUuidOf } from "./simulated-machine.js";

const DEFAULT_HOST_COUNT = 10;

export function poolBackend(cloud: Cloud): PoolBackend<PoolSpec> {
  return {
    list: (context) =>
      cloud.read(context, (now) =>
        hostsOf(context.group).map(({ name, disabled }): Machine => {
          const machine = cloud.machine(name);
          if (machine && now >= machine.listedAt) return { ...listingEntryOf(machine, now), disabled };
          return { name, state: "stopped", providerId: providerIdOf(name), systemUuid: systemUuidOf(name), disabled };
        }),
      ),
    powerOn: ({ name }, context) =>
      cloud.change(context, () => {
        requireUsable(context.group, name);
        if (!cloud.machine(name)) cloud.start(context, name);
      }),
    powerOff: ({ name }, context) =>
      cloud.change(context, () => {
        requireUsable(context.group, name);
        const machine = cloud.machine(name);
        return machine && cloud.switchOff(machine);
      }),
  };
}

function hostsOf({ machine, namePrefix }: DriverGroup<PoolSpec>): NonNullable<PoolSpec["hosts"]> {
  return machine.hosts ?? Array.from({ length: DEFAULT_HOST_COUNT }, (_, index) => ({ name: namePrefix + index }));
}

function requireUsable(group: DriverGroup<PoolSpec>, name: string): void {
  const host = hostsOf(group).find((candidate) => candidate.name === name);
  if (!host) throw new DriverError("rejected", `${name} is not a host of group ${group.id}`);
  if (host.disabled) throw new DriverError("rejected", `the host ${name} is disabled`);
}
