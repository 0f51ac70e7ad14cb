import { afterAll } from "@jest/globals";
import type { CallContext, PoolDriver } from "../../src/drivers/contract.js";
import { recordingLog } from "./log.js";
import { scratchDirectory } from "./scratch.js";

type Schema<Value> = PoolDriver<Value>["optionsSchema"];

const opened: { close?(): unknown }[] = [];

afterAll(() => Promise.all(opened.map((backend) => backend.close?.())));

/** Throws "path: message" for each fault. */
export async function parse<Value>(schema: Schema<Value>, value: object) {
  const result = await schema!["~standard"].validate(value);
  if (result.issues)
    throw new Error(result.issues.map(({ path, message }) => `${path?.join(".")}: ${message}`).join("\n"));
  return result.value;
}

export function poolContext<Spec>(machine: Spec, signal = new AbortController().signal): CallContext<Spec> {
  const template = { capacity: {}, allocatable: {}, labels: {}, taints: [] };
  return { owner: "prod", signal, group: { id: "metal", namePrefix: "prod-metal-", machine, template } };
}

/** Opens a pool driver through its schemas. It is closed after the test file. */
export async function openPool<Options, Spec>(driver: PoolDriver<Options, Spec>, options: object, hosts: object[]) {
  const { log, lines } = recordingLog();
  const machine = await parse(driver.machineSchema, { hosts });
  const backend = await driver.open(await parse(driver.optionsSchema, options), { log, directory: scratchDirectory() });
  opened.push(backend);
  return {
    lines,
    list: () => backend.list(poolContext(machine)),
    powerOn: (name: string, signal?: AbortSignal) => backend.powerOn({ name }, poolContext(machine, signal)),
    powerOff: (name: string) => backend.powerOff({ name }, poolContext(machine)),
    close: () => backend.close?.(),
  };
}
