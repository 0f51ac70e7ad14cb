import type { DriverGroup } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { MIB, promised } from "../../kit/hypervisor/machine-fields.js";
import type { Resources } from "./resources.js";
import type { OpenstackMachine } from "./schemas.js";

type Group = DriverGroup<OpenstackMachine>;

const GIB = 1024 * MIB;
// The kernel's share of memory is far less than this.
const LEAST_SHARE_OF_MEMORY = 0.75;

/** Cinder takes whole gibibytes. */
export function volumeGibOf(bytes: number): number {
  return Math.ceil(bytes / GIB);
}

/** Refuses a server that is smaller than the template: the autoscaler would add it for a pod that it cannot hold. */
export function checkSize(group: Group, { flavor, image }: Resources): void {
  const { bootVolume } = group.machine;
  // With a disk of 0, a flavor takes the size of the image.
  const diskGib = bootVolume ? volumeGibOf(bootVolume.size) : flavor.disk || Infinity;
  const disk = bootVolume ? `bootVolume.size is ${diskGib}Gi` : `its disk has ${diskGib}Gi`;
  const memory = `it has ${flavor.ram}Mi of memory`;
  const short = (resource: string, amount: number, fact: string): string | false =>
    promised(group, resource) > amount &&
    `${fact}, but template.capacity.${resource} is ${group.template.capacity[resource]}`;
  const faults = [
    short("cpu", flavor.vcpus, `it has ${flavor.vcpus} vCPU`),
    short("memory", flavor.ram * MIB, memory),
    short("ephemeral-storage", diskGib * GIB, disk),
    image.min_ram > flavor.ram && `${memory}, but the image needs ${image.min_ram}Mi`,
    image.min_disk > diskGib && `${disk}, but the image needs ${image.min_disk}Gi`,
  ].filter(Boolean);
  if (faults.length === 0) return;
  throw new DriverError("rejected", `the flavor ${flavor.name} does not match the group: ${faults.join("; ")}`);
}

/** Then the autoscaler adds more machines than the pods need. */
export function isOversized(group: Group, { flavor }: Resources): boolean {
  const leastMemory = flavor.ram * MIB * LEAST_SHARE_OF_MEMORY;
  return Math.ceil(promised(group, "cpu")) < flavor.vcpus || promised(group, "memory") < leastMemory;
}
