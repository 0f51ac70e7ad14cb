import type { MachinesBackend } from "../../drivers/contract.js";
import type { Probe } from "../probe.js";
import { restartChecks, uncheckedRestart } from "../restart-checks.js";
import { uncheckedPaging, type Suite } from "../suite.js";
import { addressCheck } from "./address-check.js";
import { bystanderChecks } from "./bystander-checks.js";
import { firstMachineChecks } from "./first-machine-checks.js";
import type { MachinesRun } from "./machines-run.js";
import { pagingChecks } from "./paging-checks.js";
import { retryChecks } from "./retry-checks.js";
import { safeguardChecks } from "./safeguard-checks.js";
import { TestMachines, type CreateInput } from "./test-machines.js";

/** Six machines in all, three at a time, and then `count` at once if that is given. */
export function machinesSuite(probe: Probe, backend: MachinesBackend, input: CreateInput, count?: number): Suite {
  const machines = new TestMachines(probe, backend, input);
  const fresh = (): string => machines.freshName();
  const run: MachinesRun = { probe, machines, first: fresh(), pair: [fresh(), fresh()], raced: fresh(), seen: [] };
  const hasAddresses = input.addresses.length > 0;
  return {
    checks: [
      ...firstMachineChecks(run),
      ...(hasAddresses ? [addressCheck(run)] : []),
      ...restartChecks(probe, backend, () => run.first),
      ...bystanderChecks(run),
      ...safeguardChecks(run),
      ...retryChecks(run),
      ...(count === undefined ? [] : pagingChecks(run, count)),
    ],
    cleanUp: () => machines.cleanUp(),
    leftovers: () => machines.leftovers(),
    notChecked: () => [
      uncheckedPaging(Math.max(count ?? 0, 3)),
      ...(hasAddresses ? [] : ["static addresses: give spare ones with --address, or `addresses`"]),
      ...(probe.limits.concurrency > 1 ? [] : ["calls that overlap, since the concurrency is 1"]),
      ...(run.seen.some(({ id }) => id !== undefined) ? [] : ["ids that are reused, since the driver gave none"]),
      uncheckedRestart(backend),
      `that ${hasAddresses ? "user data and the address reach" : "user data reaches"} the guest`,
      "that a full backend is reported as out-of-capacity",
      "that delete also removes disks and whatever else is not listed",
    ],
  };
}
