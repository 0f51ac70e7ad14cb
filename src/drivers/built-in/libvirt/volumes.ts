import { DriverError } from "../../driver-error.js";
import { MIB } from "../../kit/hypervisor/machine-fields.js";
import { volumeNamesOf, type DomainMark } from "./domain-xml.js";
import type { LibvirtMachine } from "./schemas.js";
import { linesOf, type Command, type Virsh } from "./virsh.js";
import { formatXml, parseXml, textAt, type XmlElement } from "../../kit/xml.js";

const FILE_POOLS = ["dir", "fs", "netfs"];
const EXISTS = /exists already|already exists/;
export const NO_VOLUME = /Storage volume not found/;

export interface BaseImage {
  readonly path: string;
  readonly format: string;
  readonly bytes: number;
  /** The directory of the pool that overlays go to. */
  readonly poolPath: string;
}

export interface Volume {
  readonly pool: string;
  readonly name: string;
  readonly path: string;
}

/** Throws `rejected`, saying what is missing, if the host could not make an overlay. */
export async function readBaseImage(virsh: Virsh, { pool, baseImage }: LibvirtMachine): Promise<BaseImage> {
  const unfit = (reason: string): DriverError => new DriverError("rejected", `${virsh.uri}: ${reason}`);
  const poolXml = parseXml(
    (await virsh.run(["pool-dumpxml", `--pool=${pool}`], /Storage pool not found/)) || "<none/>",
  );
  const poolPath = textAt(poolXml, "pool/target/path/#text");
  const type = textAt(poolXml, "pool/@type");
  if (type === undefined) throw unfit(`the storage pool ${pool} does not exist`);
  if (!FILE_POOLS.includes(type) || poolPath === undefined) {
    throw unfit(`the storage pool ${pool} has the type ${type}, and overlays need one of ${FILE_POOLS.join(", ")}`);
  }
  if (!(await listPools(virsh)).includes(pool)) throw unfit(`the storage pool ${pool} is not started`);
  const xml = await virsh.run(["vol-dumpxml", `--pool=${pool}`, `--vol=${baseImage}`], NO_VOLUME);
  if (!xml) {
    throw unfit(
      `the base image ${baseImage} is not in the pool ${pool}; if it was copied there, run virsh pool-refresh`,
    );
  }
  const volume = parseXml(xml);
  return {
    path: textAt(volume, "volume/target/path/#text") ?? baseImage,
    format: textAt(volume, "volume/target/format/@type") ?? "raw",
    bytes: Number(textAt(volume, "volume/capacity/#text") ?? 0),
    poolPath,
  };
}

/** Keeps an overlay that exists, because a guest may have written to it. */
export async function createOverlay(virsh: Virsh, mark: DomainMark, base: BaseImage, diskMib: number): Promise<void> {
  await createVolume(virsh, mark.pool, volumeNamesOf(mark).overlay, "qcow2", Math.max(diskMib * MIB, base.bytes), {
    path: base.path,
    format: { "@type": base.format },
  });
}

/** Always uploads, because nothing tells a whole seed from one whose upload was cut short. */
export async function writeSeed(virsh: Virsh, mark: DomainMark, image: Buffer): Promise<void> {
  const { seed } = volumeNamesOf(mark);
  await createVolume(virsh, mark.pool, seed, "raw", image.length);
  await virsh.runWithFile(["vol-upload", `--pool=${mark.pool}`, `--vol=${seed}`], image);
}

async function createVolume(
  virsh: Virsh,
  pool: string,
  name: string,
  format: string,
  bytes: number,
  backingStore?: XmlElement,
): Promise<void> {
  const target = { format: { "@type": format }, permissions: { mode: "0600" } };
  const xml = formatXml({ volume: { name, capacity: String(bytes), allocation: "0", target, backingStore } });
  await virsh.runWithFile(["vol-create", `--pool=${pool}`], xml, EXISTS);
}

/** The started pools, or with `--inactive` the others. */
export async function listPools(virsh: Virsh, ...flags: string[]): Promise<string[]> {
  return linesOf(await virsh.run(["pool-list", "--name", ...flags])).map((line) => line.trim());
}

/** The volumes that are files or devices. */
export async function listVolumes(virsh: Virsh, pool: string): Promise<Volume[]> {
  const table = await virsh.run(["vol-list", `--pool=${pool}`]);
  // A name may hold spaces, but no slash.
  return [...table.matchAll(/^ ([^/\n]+?) +(\/.*?) *$/gm)].map(([, name = "", path = ""]) => ({ pool, name, path }));
}

/** The path of each overlay's backing file, by the overlay's path. */
export async function readBackingPaths(virsh: Virsh, volumes: readonly Volume[]): Promise<Map<string, string>> {
  const dump = ({ pool, name }: Volume): Command => ["vol-dumpxml", `--pool=${pool}`, `--vol=${name}`];
  const outputs = await virsh.batch(volumes.map(dump));
  const backingPaths = new Map<string, string>();
  for (const [index, volume] of volumes.entries()) {
    // Alone, the command tells a volume that has just been deleted from one that cannot be read.
    const xml = outputs[index] || (await virsh.run(dump(volume), /Storage volume not found|No such file/));
    const path = xml && textAt(parseXml(xml), "volume/backingStore/path/#text");
    if (path) backingPaths.set(volume.path, path);
  }
  return backingPaths;
}
