import type { CreateRequest } from "../../contract.js";
import { MIB } from "../../kit/hypervisor/machine-fields.js";
import { networkConfigOf } from "../../kit/hypervisor/network-config.js";
import { machineUuidOf, type Mark } from "../../kit/hypervisor/ownership.js";
import type { XmlElement } from "../../kit/xml.js";
import { MARK_KEY } from "./inventory.js";
import type { VsphereMachine } from "./schemas.js";
import type { Site } from "./site.js";
import { echoOf, referenceElement, type SoapCall } from "./soap.js";

/** One call marks, sizes, seeds and starts the VM, so that none is ever left half set up. */
export function cloneCall(site: Site, mark: Mark, request: CreateRequest, machine: VsphereMachine): SoapCall {
  const { cpus, memoryMib } = site.size;
  const settings = { [MARK_KEY]: JSON.stringify(mark), ...guestInfoOf(request, machine) };
  return {
    method: "CloneVM_Task",
    on: site.template,
    parameters: {
      folder: referenceElement(site.folder),
      name: request.name,
      spec: {
        location: {
          datastore: site.datastore && referenceElement(site.datastore),
          diskMoveType: site.snapshot && "createNewChildDiskBacking",
          pool: referenceElement(site.pool),
        },
        template: "false",
        config: {
          instanceUuid: machineUuidOf(mark),
          numCPUs: String(cpus),
          // The CPUs must fill whole sockets.
          numCoresPerSocket: cpus % site.coresPerSocket === 0 ? undefined : String(cpus),
          memoryMB: String(memoryMib),
          deviceChange: [...diskChanges(site), ...cardChanges(site)],
          extraConfig: Object.entries(settings).map(([key, value]) => ({
            key,
            value: { "@xsi:type": "xsd:string", "#text": value },
          })),
          // Or cloud-init prefers the OVF environment of an imported template, and ignores guestinfo.
          vAppConfigRemoved: "true",
        },
        powerOn: "true",
        snapshot: site.snapshot && referenceElement(site.snapshot),
      },
    },
  };
}

/** As cloud-init's VMware data source reads it. */
function guestInfoOf(request: CreateRequest, { networkConfig, userDataKey }: VsphereMachine): Record<string, string> {
  const base64 = (text: string): string => Buffer.from(text).toString("base64");
  const network = networkConfigOf(request, networkConfig);
  const metadata = {
    "instance-id": request.name,
    "local-hostname": request.name,
    ...(network !== undefined && { network: base64(network), "network.encoding": "base64" }),
  };
  return {
    "guestinfo.metadata": base64(JSON.stringify(metadata)),
    "guestinfo.metadata.encoding": "base64",
    // An empty value takes away what the template has.
    [userDataKey]: base64(request.userData ?? ""),
    [`${userDataKey}.encoding`]: "base64",
  };
}

function diskChanges({ diskToGrow, size }: Site): XmlElement[] {
  if (!diskToGrow) return [];
  const disk = echoOf(diskToGrow);
  const bytes = size.diskMib * MIB;
  // Only keys that it has are set: a new one would come last, out of order.
  const capacityInBytes = disk.capacityInBytes && String(bytes);
  return [{ operation: "edit", device: { ...disk, capacityInKB: String(bytes / 1024), capacityInBytes } }];
}

function cardChanges({ firstCard, networkBacking }: Site): XmlElement[] {
  if (!networkBacking) return [];
  const card = firstCard ? echoOf(firstCard) : { "@xsi:type": "VirtualVmxnet3", key: "-1" };
  const device = {
    "@xsi:type": card["@xsi:type"],
    key: card.key,
    backing: networkBacking,
    connectable: { startConnected: "true", allowGuestControl: "true", connected: "true" },
    // The slot gives the card its name in the guest.
    slotInfo: card.slotInfo,
    controllerKey: card.controllerKey,
    unitNumber: card.unitNumber,
    addressType: "generated",
  };
  return [{ operation: firstCard ? "edit" : "add", device }];
}
