import { expect } from "@jest/globals";
import type { CallContext, MachinesDriver, StaticAddress } from "../../src/drivers/contract.js";
import { namePrefixOf } from "../../src/drivers/runtime/driver-group.js";
import { recordingLog } from "./log.js";
import { scratchDirectory } from "./scratch.js";

export interface Scope {
  owner?: string;
  group?: string;
  machine?: object;
  capacity?: Record<string, string>;
  signal?: AbortSignal;
}

/** Opens a driver through its schemas. Each call may override the owner, the group or parts of `machine`. */
export async function openHypervisor<Options, Spec>(
  driver: MachinesDriver<Options, Spec>,
  options: object,
  machine: object,
  directory = scratchDirectory(),
) {
  const parse = async <T>(schema: MachinesDriver<T>["optionsSchema"], value: object) => {
    const result = await schema!["~standard"].validate(value);
    if (result.issues) throw new Error(JSON.stringify(result.issues));
    return result.value;
  };
  const { log, lines } = recordingLog();
  const backend = await driver.open(await parse(driver.optionsSchema, options), { log, directory });
  const contextOf = async (scope: Scope = {}): Promise<CallContext<Spec>> => {
    const { owner = "prod", group = "workers", capacity = { cpu: "1", memory: "64Mi" } } = scope;
    return {
      owner,
      signal: scope.signal ?? new AbortController().signal,
      group: {
        id: group,
        namePrefix: namePrefixOf(owner, group),
        machine: await parse(driver.machineSchema, { ...machine, ...scope.machine }),
        template: { capacity, allocatable: capacity, labels: {}, taints: [] },
      },
    };
  };
  return {
    lines,
    directory,
    list: async (scope?: Scope) => backend.list(await contextOf(scope)),
    create: async (name: string, scope?: Scope & { userData?: string; address?: StaticAddress }) =>
      (await backend.create({ name, userData: scope?.userData, address: scope?.address }, await contextOf(scope))) as {
        id: string;
      },
    restart: async (name: string, scope?: Scope & { id?: string }) =>
      backend.restart!({ name, id: scope?.id }, await contextOf(scope)),
    delete: async (name: string, scope?: Scope & { id?: string }) =>
      backend.delete({ name, id: scope?.id }, await contextOf(scope)),
  };
}

/** Matches an error of a driver, for `rejects.toMatchObject`. */
export function refusal(driverCode: string, message: RegExp) {
  return { driverCode, message: expect.stringMatching(message) };
}

export function spareAddresses(count: number): StaticAddress[] {
  return Array.from({ length: count }, (_, n) => ({ ip: `192.0.2.${n + 10}`, prefixLength: 24, nameservers: [] }));
}
