import { messageOf } from "../../support/text.js";
import { expectUnharmed } from "../expectations.js";
import { named } from "../probe.js";
import { otherOwner } from "../scopes.js";
import { MissingSafeguard, type Check } from "../suite.js";
import type { MachinesRun } from "./machines-run.js";

/** Each has one of the pair to itself, since a driver without the safeguard destroys it. */
export function safeguardChecks({ probe, machines, pair }: MachinesRun): Check[] {
  const expectSpared = (name: string, call: string): Promise<unknown> =>
    expectUnharmed(probe, [name], call).catch((error: unknown) => {
      throw new MissingSafeguard(messageOf(error));
    });
  // Refusing is as good as doing nothing.
  const ignore = (): void => {};
  return [
    {
      id: "foreign-machine",
      promise: "another owner's create or delete of the same name leaves the machine alone",
      remedy:
        "Check the owner mark, or that the name starts with `group.namePrefix`, before you reuse or delete a machine. " +
        "If it is someone else's, throw `conflict` from create, and do nothing in delete.",
      async run() {
        const stranger = otherOwner(probe.scope);
        await machines.create(pair[0], stranger).catch(ignore);
        await machines.delete({ name: pair[0] }, stranger).catch(ignore);
        await expectSpared(pair[0], "another owner's create and delete");
      },
    },
    {
      id: "reused-id",
      promise: "delete spares a machine that has the given id but another name",
      remedy: "Compare the name before you delete by id. This matters if the backend ever hands out an id again.",
      async run() {
        const id = named(await probe.list(), pair[1])[0]?.id;
        if (id === undefined) return;
        await machines.delete({ name: machines.freshName(), id }).catch(ignore);
        await expectSpared(pair[1], `a delete of another name with the id ${id}`);
      },
    },
  ];
}
