import { httpRequest } from "../../src/drivers/kit/http-request.js";
import { scratchDirectory } from "./scratch.js";
import { startBed } from "./start-bed.js";

export const VSPHERE_MACHINE = {
  template: "/DC0/vm/debian",
  folder: "/DC0/vm/k8s",
  resourcePool: "/DC0/host/DC0_C0/Resources",
};

interface Behaviour {
  pageSize?: number;
  cloneFault?: string;
  powerOnFault?: string;
  holdClones?: boolean;
}

interface SimulatedVm {
  name: string;
  id: string;
  uuid: string;
  powerState: string;
  path: string;
  extraConfig: Record<string, string>;
  networks: string[];
  cards: object[];
}

export type VcenterSimulator = Awaited<ReturnType<typeof startVcenterSimulator>>;

/** govmomi's simulator, as test/beds/vsphere sets it up. */
export async function startVcenterSimulator() {
  const { greeting: options, stop } = await startBed("vcenter-simulator", [], { TMPDIR: scratchDirectory() });
  async function control(command: string, details: object = {}) {
    const { body } = await httpRequest(new URL("/control", options.url), {
      method: "POST",
      body: JSON.stringify({ do: command, ...details }),
      tls: options.tls,
      signal: AbortSignal.timeout(300_000),
    });
    return JSON.parse(body);
  }
  const vms = async (): Promise<SimulatedVm[]> => control("vms");
  return {
    options,
    stop,
    control,
    /** Replaces the last behaviour, lets held clones go on and forgets the calls. Pages hold two objects by default. */
    behave: (behaviour: Behaviour = {}) => control("set", { behaviour: { pageSize: 2, ...behaviour } }),
    /** The methods that have been called since `behave`. */
    calls: (): Promise<string[]> => control("calls"),
    files: async () => ((await control("files")) as string[]).sort(),
    vms,
    vmsNamed: async (name: string) => (await vms()).filter((vm) => vm.name === name),
  };
}
