import { z } from "zod";
import { MIB, type MachineSize } from "../../kit/hypervisor/machine-fields.js";
import type { Mark } from "../../kit/hypervisor/ownership.js";
import type { ApiParameters } from "./api.js";

/** A VM's settings, all as text. */
export type VmConfig = Readonly<Record<string, string>>;

export const vmConfigSchema: z.ZodType<VmConfig> = z.record(z.string(), z.coerce.string());

interface Drive {
  readonly slot: string;
  /** `STORAGE:NAME`, a path, or `none`. */
  readonly volume: string;
  readonly isDisc: boolean;
  readonly sizeMib?: number;
}

const MARK = /^kubellows owner=(\S+) group=(\S+) name=(\S+) vmid=(\d+)\s*$/m;
// On a line of its own, so that a release without addresses still reads the mark.
const MARKED_IP = /^kubellows ip=([\da-f.:]+)\s*$/m;
const DRIVE_SLOT = /^(scsi|virtio|sata|ide|efidisk|tpmstate|unused)\d+$/;
const BUS_SLOT = /^(scsi|virtio|sata|ide)/;
// A q35 machine has only the even ones before Proxmox VE 8.
const DISC_SLOTS = ["ide2", "ide0", "ide3", "ide1"];
const UNITS: Readonly<Record<string, number>> = { K: 2 ** 10, M: 2 ** 20, G: 2 ** 30, T: 2 ** 40 };

/** A clone takes a description but no tags, so the description is where the mark can be from the start. */
export function describeMark({ owner, group, name, ip }: Mark, vmid: number): string {
  const mark = `kubellows owner=${owner} group=${group} name=${name} vmid=${vmid}`;
  return ip === undefined ? mark : `${mark}\nkubellows ip=${ip}`;
}

export function markOf(config: VmConfig, vmid: number): Mark | undefined {
  const [, owner, group, name, markedId] = MARK.exec(config.description ?? "") ?? [];
  const [, ip] = MARKED_IP.exec(config.description ?? "") ?? [];
  // A clone or a restored backup has the same description, and someone's copy of a machine is not that machine.
  return owner && group && name && Number(markedId) === vmid ? { owner, group, name, ...(ip && { ip }) } : undefined;
}

export function systemUuidOf(config: VmConfig): string | undefined {
  return /(?:^|,)uuid=([\da-f-]{36})/i.exec(config.smbios1 ?? "")?.[1]?.toLowerCase();
}

/** The MAC address of the network card with the lowest number. */
export function firstMacOf(config: VmConfig): string | undefined {
  const [card = ""] = Object.keys(config)
    .filter((key) => /^net\d+$/.test(key))
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  return /=((?:[\da-f]{2}:){5}[\da-f]{2})/i.exec(config[card] ?? "")?.[1];
}

export function drivesOf(config: VmConfig): Drive[] {
  return Object.entries(config)
    .filter(([slot]) => DRIVE_SLOT.test(slot))
    .map(([slot, value]) => {
      const parts = value.split(",");
      const volume = parts.find((part) => !part.includes("=") || part.startsWith("file="))?.replace(/^file=/, "") ?? "";
      const [, amount, unit = ""] = /(?:^|,)size=([\d.]+)([KMGT])?/.exec(value) ?? [];
      const sizeMib = amount === undefined ? undefined : (Number(amount) * (UNITS[unit] ?? 1)) / MIB;
      return { slot, volume, isDisc: parts.includes("media=cdrom") || isCloudInit(volume), sizeMib };
    });
}

export function storageOf(volume: string): string | undefined {
  return /^([^:/]+):/.exec(volume)?.[1];
}

/** The first hard disk in the boot order, or else the first of all. */
export function bootDiskOf(config: VmConfig): Drive | undefined {
  const disks = drivesOf(config).filter(({ slot, isDisc }) => !isDisc && BUS_SLOT.test(slot));
  const order = /order=([^,]*)/.exec(config.boot ?? "")?.[1]?.split(";") ?? [config.bootdisk];
  const ordered = order.flatMap((slot) => disks.filter((disk) => disk.slot === slot));
  return ordered[0] ?? disks.sort((a, b) => a.slot.localeCompare(b.slot))[0];
}

/** Where the seed goes. It replaces Proxmox's own cloud-init drive, which has the same label. */
export function seedSlotOf(config: VmConfig, seed: string): string | undefined {
  const discs = drivesOf(config).filter((drive) => drive.isDisc);
  const disc =
    discs.find(({ volume }) => volume === seed) ??
    discs.find(({ volume }) => isCloudInit(volume)) ??
    discs.find(({ volume }) => volume === "none");
  return disc?.slot ?? DISC_SLOTS.find((slot) => config[slot] === undefined);
}

/** The settings that turn a clone of the template into a machine of this size. */
export function sizeSettings(config: VmConfig, { cpus, memoryMib }: MachineSize): ApiParameters {
  return {
    sockets: 1,
    cores: cpus,
    vcpus: config.vcpus === undefined ? undefined : cpus,
    memory: memoryMib,
    // A kubelet reads its capacity once, so the balloon must not take memory back.
    balloon: Number(config.balloon ?? 0) === 0 ? undefined : memoryMib,
  };
}

function isCloudInit(volume: string): boolean {
  return /[:/](vm-\d+-)?cloudinit(\.\w+)?$/.test(volume);
}
