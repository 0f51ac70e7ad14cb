import type { MachinesBackend } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { groupKeyOf, type Cloud } from "./cloud.js";
import type { MachineSpec } from "./schemas.js";
import { idOf } from "./simulated-machine.js";

export function machinesBackend(cloud: Cloud): MachinesBackend<MachineSpec> {
  return {
    list: (context) => cloud.read(context, (now) => cloud.listingOf(context, now)),
    create: ({ name, address }, context) =>
      cloud.change(context, () => {
        const machine = cloud.machine(name) ?? cloud.start(context, name, address?.ip);
        if (machine.groupKey !== groupKeyOf(context)) {
          throw new DriverError("conflict", `the machine ${name} belongs to ${machine.groupKey}`);
        }
        return { id: idOf(machine) };
      }),
    restart: ({ name }, context) => cloud.change(context, () => cloud.restart(context, name)),
    delete: ({ name }, context) =>
      cloud.change(context, () => {
        const machine = cloud.machinesOf(context).get(name);
        return machine && cloud.remove(machine);
      }),
  };
}
