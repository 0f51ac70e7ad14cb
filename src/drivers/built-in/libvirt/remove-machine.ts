import { basename } from "node:path/posix";
import type { DriverLog } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { volumeNamesOf, type DomainDefinition, type DomainMark } from "./domain-xml.js";
import { claimedVolumes, isSourceOf, unsharedVolumes, type VolumeUsers } from "./own-volumes.js";
import type { Virsh } from "./virsh.js";
import { listPools, listVolumes, NO_VOLUME, readBackingPaths } from "./volumes.js";

interface Removal extends Omit<VolumeUsers, "backingPaths"> {
  readonly mark: DomainMark;
  /** Absent where only volumes may be left. */
  readonly domain?: DomainDefinition;
}

const NO_DOMAIN = /failed to get domain/;
const NOT_RUNNING = /domain is not running|failed to get domain/;

/** Removes a machine from one host. The domain goes last, so that a removal which is cut short stays in listings. */
export async function removeMachine(virsh: Virsh, removal: Removal, log: DriverLog): Promise<void> {
  const { mark, domain } = removal;
  if (domain && (await listPools(virsh, "--inactive")).includes(mark.pool)) {
    throw new DriverError("unavailable", `${virsh.uri}: start the storage pool ${mark.pool} to delete ${mark.name}`);
  }
  const pools = await listPools(virsh);
  const created = Object.values(volumeNamesOf(mark));
  const isCreated = ({ path = "" }: { path?: string }): boolean => created.includes(basename(path));
  // Other disks, such as an adopted machine's or a snapshot's, may have been made behind the pool's back.
  if (domain?.disks.some((disk) => disk.exclusive && !isCreated(disk)))
    for (const pool of pools) await virsh.run(["pool-refresh", `--pool=${pool}`]);
  const volumes = (await Promise.all(pools.map((pool) => listVolumes(virsh, pool)))).flat();
  const claimed = claimedVolumes(volumes, mark, domain);
  const backingPaths = await readBackingPaths(virsh, claimed.length > 0 ? volumes : []);
  const doomed = unsharedVolumes(claimed, { ...removal, backingPaths });

  if (domain) await virsh.run(["destroy", `--domain=${domain.id}`], NOT_RUNNING);
  for (const { pool, name } of doomed) await virsh.run(["vol-delete", `--pool=${pool}`, `--vol=${name}`], NO_VOLUME);
  if (!domain) return;
  const extras = ["--managed-save", "--snapshots-metadata", "--checkpoints-metadata", "--nvram"];
  await virsh.run(["undefine", `--domain=${domain.id}`, ...extras], NO_DOMAIN);

  const kept = domain.disks
    // What lies under a created machine is its base image.
    .flatMap((disk) => (domain.mark ? [disk] : [disk, ...disk.backing]))
    .filter((disk) => !doomed.some((volume) => isSourceOf(disk, volume)))
    // The disks of a create that was cut short never existed.
    .filter((disk) => !isCreated(disk) || volumes.some((volume) => isSourceOf(disk, volume)))
    .flatMap((disk) => disk.path ?? disk.volume ?? []);
  if (kept.length > 0) {
    log.warn({ machine: mark.name, host: virsh.uri, disks: kept }, "kept disks that may not be the machine's own");
  }
}
