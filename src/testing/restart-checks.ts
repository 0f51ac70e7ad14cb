import type { MachineRef, MachinesBackend } from "../drivers/contract.js";
import { expectSoundIdentities, expectUnharmed, pendingRunning } from "./expectations.js";
import { named, type Probe } from "./probe.js";
import { randomText } from "./scopes.js";
import type { Check } from "./suite.js";

type Restarter = Pick<MachinesBackend, "restart">;

/** What the listing cannot show about a restart, or that there is none. */
export function uncheckedRestart(backend: Restarter): string {
  return backend.restart ? "that restart really resets the guest" : "restart, which the driver does not have";
}

/** None for a driver without the optional `restart`. `subject` names a machine that is running. */
export function restartChecks(probe: Probe, backend: Restarter, subject: () => string): Check[] {
  if (!backend.restart) return [];
  const restart = (machine: MachineRef): Promise<void> =>
    probe.call(`restart of ${machine.name}`, async (context) => backend.restart?.(machine, context));
  return [
    {
      id: "restart",
      promise: "a restarted machine comes to be running again, with the same ids and addresses",
      remedy: "Reset the machine in place, or stop and start it. Do not make it again.",
      async run() {
        const name = subject();
        const before = await probe.until((listing) => pendingRunning(probe, listing, name));
        const [{ id, addresses = [] } = {}] = named(before, name);
        await restart(id === undefined ? { name } : { name, id });
        await probe.outwaitLag();
        const after = named(await probe.until((listing) => pendingRunning(probe, listing, name)), name);
        expectSoundIdentities(after, before.machines);
        const lost = addresses.find((ip) => !after[0]?.addresses?.includes(ip));
        if (lost !== undefined) throw new Error(`${name} no longer has the address ${lost}`);
      },
    },
    {
      id: "restart-unknown",
      promise: "restarting a name that was never created makes no machine",
      remedy: "Throw `rejected` if there is no such machine of this owner.",
      async run() {
        const name = probe.scope.group.namePrefix + randomText(8);
        // Refusing is as good as doing nothing.
        await probe.callOnce(async (context) => backend.restart?.({ name }, context)).catch(() => {});
        const listing = await expectUnharmed(probe, [subject()], "the restart");
        if (named(listing, name).length > 0) throw new Error(`${name} is now listed`);
      },
    },
  ];
}
