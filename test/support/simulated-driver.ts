import { afterEach } from "@jest/globals";
import type { GroupConfig } from "../../src/config/types.js";
import type { MachinesBackend, PoolBackend, ScalingGroupBackend } from "../../src/drivers/contract.js";
import { driverGroupOf } from "../../src/drivers/runtime/driver-group.js";
import { driverFor, type SimulatedOpenContext } from "../../src/drivers/built-in/simulated/index.js";
import { machineSchema, optionsSchema, poolMachineSchema } from "../../src/drivers/built-in/simulated/schemas.js";
import { groupConfig } from "./group-config.js";
import { silentLog } from "./log.js";
import { scratchDirectory } from "./scratch.js";

interface Backends {
  machines: MachinesBackend;
  pool: PoolBackend;
  "scaling-group": ScalingGroupBackend;
}

const opened: Backends[keyof Backends][] = [];

afterEach(async () => {
  for (const backend of opened.splice(0)) await backend.close?.();
});

/** Opens the simulated driver until the test ends. */
export async function openSimulated<Kind extends keyof Backends>(
  kind: Kind,
  options: object = {},
  context: Partial<SimulatedOpenContext> = {},
) {
  const openContext = { log: silentLog, directory: scratchDirectory(), ...context };
  const backend = await driverFor({ kind }).open(optionsSchema.parse({ kind, ...options }), openContext);
  opened.push(backend);
  return backend as Backends[Kind];
}

/** The context of a call about one group. */
export function callAbout({ owner = "prod", machine = {}, ...group }: Partial<GroupConfig> & { owner?: string } = {}) {
  const spec = ("hosts" in (machine as object) ? poolMachineSchema : machineSchema).parse(machine);
  const signal = new AbortController().signal;
  return { owner, group: driverGroupOf(owner, groupConfig({ ...group, machine: spec })), signal };
}
