import type { MachineSize } from "../../kit/hypervisor/machine-fields.js";
import { fileStemOf, machineUuidOf, type Guest, type Mark } from "../../kit/hypervisor/ownership.js";
import { elementsAt, formatXml, parseXml, textAt, type XmlElement } from "../../kit/xml.js";
import { baseDomainOf, BOOT_TARGET, isExclusive, isReplaced, SEED_TARGET } from "./base-domain.js";
import type { LibvirtMachine } from "./schemas.js";

const MARK = "kubellows:machine";
const MARK_NAMESPACE = "https://kubellows.dev/libvirt/v1";

export interface DomainMark extends Mark {
  /** Where its volumes are, even after the group has moved to another pool. */
  readonly pool: string;
}

/** A path, or a volume of a pool. */
export interface DiskSource {
  readonly path?: string;
  readonly pool?: string;
  readonly volume?: string;
}

export interface Disk extends DiskSource {
  /** Whether the definition leaves no doubt that the guest boots from it. */
  readonly boots: boolean;
  /** A hard disk that is neither read-only nor shareable. */
  readonly exclusive: boolean;
  readonly backing: readonly DiskSource[];
}

export interface DomainDefinition extends Guest {
  readonly mark?: DomainMark;
  readonly memoryMib: number;
  readonly disks: readonly Disk[];
}

export function volumeNamesOf(mark: Mark): { overlay: string; seed: string } {
  return { overlay: `${fileStemOf(mark)}.qcow2`, seed: `${fileStemOf(mark)}-seed.iso` };
}

/** The group's base domain with this machine's identity, size, disks and networks. */
export function formatDomain(mark: DomainMark, machine: LibvirtMachine, size: MachineSize, poolPath: string): string {
  const base = baseDomainOf(machine.domainXml, size.cpus);
  const disks = elementsAt(base, "devices/disk");
  // The overlay takes over the place in the boot order of the disk that it replaces.
  const boot = disks.filter(isReplaced).find(isExclusive)?.boot;
  // libvirt accepts a second define of a name only with the same UUID, so this makes a define safe to repeat.
  const uuid = machineUuidOf(mark);
  const { overlay, seed } = volumeNamesOf(mark);
  const disk = (device: string, format: string, volume: string, dev: string, bus: string): XmlElement => ({
    // Not type="volume", which AppArmor's libvirt profile does not follow.
    "@type": "file",
    "@device": device,
    driver: { "@name": "qemu", "@type": format },
    source: { "@file": `${poolPath}/${volume}` },
    target: { "@dev": dev, "@bus": bus },
  });
  const interfaces = machine.networks.map((network) => ({
    "@type": "network" in network ? "network" : "bridge",
    source: "network" in network ? { "@network": network.network } : { "@bridge": network.bridge },
    model: { "@type": "virtio" },
  }));
  const controllers = elementsAt(base, "devices/controller");
  // Cloud kernels lack SATA and some machine types lack IDE, but virtio-scsi works with all of them.
  if (!controllers.some((controller) => controller["@type"] === "scsi")) {
    controllers.push({ "@type": "scsi", "@model": "virtio-scsi" });
  }
  const { name, owner, group, pool, ip } = mark;
  return formatXml({
    domain: {
      ...base,
      name,
      uuid,
      metadata: {
        ...elementsAt(base, "metadata")[0],
        [MARK]: {
          "@xmlns:kubellows": MARK_NAMESPACE,
          "@owner": owner,
          "@group": group,
          "@name": name,
          "@pool": pool,
          "@uuid": uuid,
          "@ip": ip,
        },
      },
      memory: { "@unit": "MiB", "#text": String(size.memoryMib) },
      vcpu: { ...elementsAt(base, "vcpu")[0], "#text": String(size.cpus) },
      devices: {
        ...elementsAt(base, "devices")[0],
        disk: [
          { ...disk("disk", "qcow2", overlay, BOOT_TARGET, "virtio"), boot },
          disk("cdrom", "raw", seed, SEED_TARGET, "scsi"),
          ...disks.filter((other) => !isReplaced(other)),
        ],
        controller: controllers,
        interface: [...interfaces, ...elementsAt(base, "devices/interface")],
      },
    },
  });
}

/** Reads what `virsh dumpxml` prints. */
export function parseDomain(xml: string): DomainDefinition {
  const [domain = {}] = elementsAt(parseXml(xml), "domain");
  const id = textAt(domain, "uuid/#text");
  const name = textAt(domain, "name/#text");
  if (id === undefined || name === undefined) throw new Error("virsh printed a domain without a name or a UUID");
  const mark = markOf(domain, id);
  const bootDevice = bootDeviceOf(domain);
  return {
    id,
    name: mark?.name ?? name,
    mark,
    // libvirt always prints KiB.
    memoryMib: Number(textAt(domain, "memory/#text") ?? 0) / 1024,
    disks: elementsAt(domain, "devices/disk").map((disk) => ({
      ...sourceOf(disk),
      boots: disk === bootDevice,
      exclusive: isExclusive(disk),
      backing: backingOf(disk),
    })),
  };
}

/** The MAC address of the first network card in what `virsh dumpxml` prints. */
export function firstMacOf(xml: string): string | undefined {
  return textAt(parseXml(xml), "domain/devices/interface/mac/@address");
}

/** Undefined where the guest may run from something else, so that its first disk may only be visiting. */
function bootDeviceOf(domain: XmlElement): XmlElement | undefined {
  if (elementsAt(domain, "os/kernel").length > 0) return undefined;
  const [devices = {}] = elementsAt(domain, "devices");
  const orderOf = (device: XmlElement): number => Number(textAt(device, "boot/@order"));
  const [first] = Object.keys(devices)
    .flatMap((kind) => elementsAt(devices, kind))
    .filter((device) => orderOf(device) > 0)
    .sort((a, b) => orderOf(a) - orderOf(b));
  if (first) return first;
  // This older form names no device, and the firmware passes over a disk that does not boot.
  if (elementsAt(domain, "os/boot").some((boot) => boot["@dev"] !== "hd")) return undefined;
  // libvirt prints disks in the order in which it picks one.
  return elementsAt(devices, "disk").find((disk) => disk["@device"] === "disk" || disk["@device"] === "lun");
}

function markOf(domain: XmlElement, id: string): DomainMark | undefined {
  const [owner, group, name, pool, uuid, ip] = ["owner", "group", "name", "pool", "uuid", "ip"].map((attribute) =>
    textAt(domain, `metadata/${MARK}/@${attribute}`),
  );
  // virt-clone copies metadata, and someone's copy of a machine is not that machine.
  return owner && group && name && pool && uuid === id ? { owner, group, name, pool, ...(ip && { ip }) } : undefined;
}

function sourceOf(element: XmlElement): DiskSource {
  return {
    path: textAt(element, "source/@file") ?? textAt(element, "source/@dev"),
    pool: textAt(element, "source/@pool"),
    volume: textAt(element, "source/@volume"),
  };
}

function backingOf(element: XmlElement): DiskSource[] {
  return elementsAt(element, "backingStore").flatMap((store) => [sourceOf(store), ...backingOf(store)]);
}
