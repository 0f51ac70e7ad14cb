import { messageOf } from "../../../support/text.js";
import type { DriverGroup, DriverLog } from "../../contract.js";
import { DriverError, driverCodeOf } from "../../driver-error.js";
import { machineSizeOf } from "../../kit/hypervisor/machine-fields.js";
import { roomiestHost } from "../../kit/hypervisor/roomiest-host.js";
import type { Host } from "./hosts.js";
import type { LibvirtMachine } from "./schemas.js";
import type { Virsh } from "./virsh.js";
import { readBaseImage, type BaseImage } from "./volumes.js";

interface Site extends Host {
  readonly image: BaseImage;
}

/** The hosts that could take a new machine. Throws `rejected` if the image is on none of them. */
export async function findSites(
  hosts: readonly Host[],
  group: DriverGroup<LibvirtMachine>,
  log: DriverLog,
): Promise<Site[]> {
  const faults: string[] = [];
  const sites: Site[] = [];
  for (const host of hosts.filter(({ options }) => !options.cordoned)) {
    try {
      sites.push({ ...host, image: await readBaseImage(host.virsh, group.machine) });
    } catch (error) {
      if (driverCodeOf(error) !== "rejected") throw error;
      faults.push(messageOf(error));
    }
  }
  if (sites.length === 0 && faults.length > 0) throw new DriverError("rejected", faults.join("; "));
  for (const fault of faults) log.warn({ group: group.id }, `a host takes no new machines: ${fault}`);
  return sites;
}

export async function roomiestSite(sites: readonly Site[], group: DriverGroup<LibvirtMachine>): Promise<Site> {
  const measured = await Promise.all(
    sites.map(async (site) => ({
      ...site,
      name: site.virsh.uri,
      totalMib: await readMemoryMib(site.virsh),
      // A marked domain that is off may be about to start.
      takenMib: site.domains.reduce((sum, { active, mark, memoryMib }) => sum + (active || mark ? memoryMib : 0), 0),
      limits: site.options,
    })),
  );
  return roomiestHost(measured, machineSizeOf(group).memoryMib);
}

async function readMemoryMib(virsh: Virsh): Promise<number> {
  const [, kib] = /^Memory size: +(\d+) KiB/m.exec(await virsh.run(["nodeinfo"])) ?? [];
  if (kib === undefined) throw new Error(`virsh nodeinfo on ${virsh.uri} gave no memory size`);
  return Number(kib) / 1024;
}
