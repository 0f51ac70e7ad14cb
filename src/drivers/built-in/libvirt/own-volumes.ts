import { basename } from "node:path/posix";
import type { Mark } from "../../kit/hypervisor/ownership.js";
import { volumeNamesOf, type Disk, type DiskSource, type DomainDefinition } from "./domain-xml.js";
import type { Volume } from "./volumes.js";

/** What else may depend on a volume. */
export interface VolumeUsers {
  readonly otherDomains: readonly DomainDefinition[];
  readonly baseImages: readonly DiskSource[];
  /** The path of each overlay's backing file, by the overlay's path. */
  readonly backingPaths: ReadonlyMap<string, string>;
}

export function isSourceOf(source: DiskSource, volume: Volume): boolean {
  return source.path === volume.path || (source.pool === volume.pool && source.volume === volume.name);
}

/**
 * The volumes that go with a machine: those that its create made, the snapshots on top of them, and of its exclusive
 * disks the ones named after it and, if it was adopted, the one it boots from. Any other disk may be a persistent
 * volume that is only visiting.
 */
export function claimedVolumes(volumes: readonly Volume[], mark: Mark, domain?: DomainDefinition): Volume[] {
  const created = Object.values(volumeNamesOf(mark));
  const disks = domain?.disks.filter((disk) => disk.exclusive) ?? [];
  const snapshots = disks.flatMap((disk) => layersAbove(disk, volumeNamesOf(mark).overlay));
  const isAdopted = !domain?.mark;
  const isNamedAfterIt = ({ name }: Volume): boolean =>
    [".", "-", "_"].some((joint) => name.startsWith(mark.name + joint));
  return volumes.filter(
    (volume) =>
      created.includes(volume.name) ||
      snapshots.some((layer) => isSourceOf(layer, volume)) ||
      disks.some((disk) => isSourceOf(disk, volume) && ((isAdopted && disk.boots) || isNamedAfterIt(volume))),
  );
}

/** Each external snapshot puts a new file on top of a disk, under any name. */
function layersAbove(disk: Disk, overlay: string): DiskSource[] {
  const layers = [disk, ...disk.backing];
  return layers.slice(
    0,
    Math.max(
      layers.findIndex(({ path = "" }) => basename(path) === overlay),
      0,
    ),
  );
}

/** Those of the claimed volumes that nothing else depends on. */
export function unsharedVolumes(claimed: readonly Volume[], users: VolumeUsers): readonly Volume[] {
  const disks = users.otherDomains.flatMap((domain) => domain.disks);
  const inUse: DiskSource[] = [...users.baseImages, ...disks, ...disks.flatMap((disk) => disk.backing)];
  for (const [overlay, path] of users.backingPaths) {
    if (!claimed.some((volume) => volume.path === overlay)) inUse.push({ path });
  }
  const unshared = claimed.filter((volume) => !inUse.some((source) => isSourceOf(source, volume)));
  // A volume that stays keeps its own backing file in turn.
  return unshared.length === claimed.length ? unshared : unsharedVolumes(unshared, users);
}
