import { DriverError } from "../../driver-error.js";
import { elementsAt, parseXml, textAt, type XmlElement } from "../../kit/xml.js";

// Debian 13's GRUB does not boot without a video card.
const DEFAULT_DOMAIN = `<domain type="kvm">
  <os><type>hvm</type></os>
  <features><acpi/><apic/></features>
  <cpu mode="host-passthrough"/>
  <devices>
    <serial type="pty"/>
    <video><model type="vga"/></video>
    <rng model="virtio"><backend model="random">/dev/urandom</backend></rng>
  </devices>
</domain>`;

export const BOOT_TARGET = "vda";
export const SEED_TARGET = "sda";

/** What only one guest can have, or ties a definition to one size. libvirt fills in the machine's own. */
const ONE_GUESTS_OWN = [
  "@id",
  "currentMemory",
  "vcpu/@current",
  "vcpus",
  "genid/#text",
  // Shared, it would be deleted with the first machine.
  "os/nvram/#text",
  "os/nvram/@type",
  "os/nvram/source",
  "devices/interface/mac",
  "devices/interface/target",
  "devices/graphics/@port",
  "devices/graphics/@tlsPort",
  "devices/graphics/@autoport",
];

/**
 * The group's `domainXml`, or a plain KVM guest, as a base for many machines. People paste it from `virsh dumpxml`, so
 * it is rid of that guest's identity. Throws `rejected` for a disk that all of the machines would write to.
 */
export function baseDomainOf(domainXml: string | undefined, cpus: number): XmlElement {
  const [pasted = {}] = elementsAt(parseXml(domainXml ?? DEFAULT_DOMAIN), "domain");
  const written = elementsAt(pasted, "devices/disk").find(
    (disk) => isExclusive(disk) && !isReplaced(disk) && !disk.transient,
  );
  if (written) {
    throw new DriverError(
      "rejected",
      `every machine would write to the disk ${targetOf(written)} of domainXml: remove it, or make it <readonly/>, <shareable/> or <transient/>`,
    );
  }
  let base = ONE_GUESTS_OWN.reduce((domain, path) => without(domain, path), pasted);
  base = without(base, "sysinfo/system/entry", (entry) => entry["@name"] === "uuid");
  return without(base, "cpu/topology", (topology) => cpusOf(topology) !== cpus);
}

/** A hard disk that is neither read-only nor shareable. */
export function isExclusive(disk: XmlElement): boolean {
  return (disk["@device"] ?? "disk") === "disk" && !disk.readonly && !disk.shareable;
}

/** Whether the machine's own disk or seed takes its place. */
export function isReplaced(disk: XmlElement): boolean {
  return targetOf(disk) === BOOT_TARGET || targetOf(disk) === SEED_TARGET;
}

function targetOf(disk: XmlElement): string | undefined {
  return textAt(disk, "target/@dev");
}

function cpusOf(topology: XmlElement): number {
  const levels = ["@sockets", "@dies", "@clusters", "@cores", "@threads"];
  return levels.reduce((product, level) => product * Number(textAt(topology, level) ?? 1), 1);
}

/** A copy that lacks what is at the path, or only those elements there that `matches`. */
function without(element: XmlElement, path: string, matches?: (child: XmlElement) => boolean): XmlElement {
  const [key = "", ...rest] = path.split("/");
  if (element[key] === undefined) return element;
  const children = elementsAt(element, key);
  if (rest.length > 0) return { ...element, [key]: children.map((child) => without(child, rest.join("/"), matches)) };
  return { ...element, [key]: matches && children.filter((child) => !matches(child)) };
}
