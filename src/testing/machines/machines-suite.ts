import type { MachinesBackend } from "../../drivers/contract.js";
import type { Probe } from "../probe.js";
import type { Suite } from "../suite.js";
import { bystanderChecks } from "./bystander-checks.js";
import { firstMachineChecks } from "./first-machine-checks.js";
import type { MachinesRun } from "./machines-run.js";
import { retryChecks } from "./retry-checks.js";
import { safeguardChecks } from "./safeguard-checks.js";
import { TestMachines } from "./test-machines.js";

/** Six machines in all, three at a time. */
export function machinesSuite(probe: Probe, backend: MachinesBackend, userData: string | undefined): Suite {
  const machines = new TestMachines(probe, backend, userData);
  const fresh = (): string => machines.freshName();
  const run: MachinesRun = { probe, machines, first: fresh(), pair: [fresh(), fresh()], raced: fresh(), seen: [] };
  return {
    checks: [...firstMachineChecks(run), ...bystanderChecks(run), ...safeguardChecks(run), ...retryChecks(run)],
    cleanUp: () => machines.cleanUp(),
    leftovers: () => machines.leftovers(),
  };
}
