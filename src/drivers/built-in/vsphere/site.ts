import type { DriverGroup } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { machineSizeOf, type MachineSize } from "../../kit/hypervisor/machine-fields.js";
import { elementsAt, textAt, type XmlElement } from "../../kit/xml.js";
import type { Api } from "./api.js";
import type { VsphereMachine } from "./schemas.js";
import { referenceElement, referenceOf, schemaTypeOf, type Reference } from "./soap.js";

/** What a group's `machine` names, as vCenter knows it now. */
export interface Site {
  readonly template: Reference;
  readonly folder: Reference;
  readonly pool: Reference;
  readonly datastore?: Reference;
  /** Set for a linked clone. */
  readonly snapshot?: Reference;
  readonly networkBacking?: XmlElement;
  readonly firstCard?: XmlElement;
  /** The template's first disk, if it is too small. */
  readonly diskToGrow?: XmlElement;
  readonly coresPerSocket: number;
  readonly size: MachineSize;
}

const KINDS = {
  template: ["VirtualMachine"],
  folder: ["Folder"],
  resourcePool: ["ResourcePool", "ClusterComputeResource", "ComputeResource"],
  datastore: ["Datastore"],
  network: ["Network", "DistributedVirtualPortgroup", "OpaqueNetwork"],
};
const DEVICES = "config.hardware.device";

/** Throws `rejected` unless the path leads to the kind of object that the key calls for. */
export async function findObject(api: Api, key: keyof typeof KINDS, inventoryPath: string): Promise<Reference> {
  const [found] = await api.search("FindByInventoryPath", { inventoryPath });
  if (found && KINDS[key].includes(found.type)) return found;
  const fault = found ? `is a ${found.type}, not a ${KINDS[key][0]}` : "does not exist, or the account may not see it";
  throw new DriverError("rejected", `machine.${key}: ${inventoryPath} ${fault}`);
}

export async function findSite(api: Api, group: DriverGroup<VsphereMachine>): Promise<Site> {
  const { machine } = group;
  const size = machineSizeOf(group);
  const template = await findObject(api, "template", machine.template);
  const source = (await api.read(template, DEVICES, "config.hardware.numCoresPerSocket", "snapshot")) ?? {};
  const devices = devicesIn(source);
  if (devices.length === 0) throw new DriverError("unavailable", `the hardware of ${machine.template} cannot be read`);

  const snapshot = referenceOf(elementsAt(source, "snapshot/currentSnapshot")[0]);
  const disk = devices.find((device) => schemaTypeOf(device) === "VirtualDisk");
  const diskMib = Math.floor(Number(textAt(disk ?? {}, "capacityInKB/#text") ?? Infinity) / 1024);
  if (!machine.fullClone && !snapshot) {
    throw new DriverError("rejected", `${machine.template} has no snapshot, which a linked clone needs`);
  }
  if (!machine.fullClone && diskMib < size.diskMib) {
    const sizes = `${machine.template} has a disk of ${diskMib}Mi and the group needs ${size.diskMib}Mi`;
    throw new DriverError("rejected", `${sizes}, but a linked clone's disk cannot grow: set fullClone: true`);
  }
  return {
    template,
    folder: await findVmFolder(api, machine.folder),
    pool: await findPool(api, machine.resourcePool),
    datastore: machine.datastore === undefined ? undefined : await findObject(api, "datastore", machine.datastore),
    snapshot: machine.fullClone ? undefined : snapshot,
    networkBacking: machine.network === undefined ? undefined : await findNetworkBacking(api, machine.network),
    firstCard: devices.find((device) => "addressType" in device),
    diskToGrow: diskMib < size.diskMib ? disk : undefined,
    coresPerSocket: Number(textAt(source, "config.hardware.numCoresPerSocket/#text") ?? 1),
    size,
  };
}

export async function devicesOf(api: Api, vm: Reference): Promise<XmlElement[]> {
  return devicesIn((await api.read(vm, DEVICES)) ?? {});
}

function devicesIn(properties: XmlElement): XmlElement[] {
  return elementsAt(properties, `${DEVICES}/VirtualDevice`);
}

async function findVmFolder(api: Api, path: string): Promise<Reference> {
  const folder = await findObject(api, "folder", path);
  const kinds = elementsAt((await api.read(folder, "childType")) ?? {}, "childType/string");
  if (kinds.length === 0 || kinds.some((kind) => textAt(kind, "#text") === "VirtualMachine")) return folder;
  throw new DriverError("rejected", `machine.folder: ${path} cannot hold VMs; choose one under /DATACENTER/vm`);
}

async function findPool(api: Api, path: string): Promise<Reference> {
  const found = await findObject(api, "resourcePool", path);
  return found.type === "ResourcePool" ? found : findObject(api, "resourcePool", `${path}/Resources`);
}

async function findNetworkBacking(api: Api, path: string): Promise<XmlElement> {
  const network = await findObject(api, "network", path);
  const unreadable = (what: string): never => {
    throw new DriverError("rejected", `machine.network: the account may not read the ${what} of ${path}`);
  };
  const read = async (object: Reference, property: string): Promise<XmlElement> =>
    elementsAt((await api.read(object, property)) ?? {}, property)[0] ?? unreadable(property);

  if (network.type === "DistributedVirtualPortgroup") {
    const virtualSwitch = referenceOf(await read(network, "config.distributedVirtualSwitch")) ?? unreadable("switch");
    const switchUuid = textAt(await read(virtualSwitch, "uuid"), "#text");
    const portgroupKey = textAt(await read(network, "key"), "#text");
    return { "@xsi:type": "VirtualEthernetCardDistributedVirtualPortBackingInfo", port: { switchUuid, portgroupKey } };
  }
  const summary = await read(network, "summary");
  if (network.type === "OpaqueNetwork") {
    return {
      "@xsi:type": "VirtualEthernetCardOpaqueNetworkBackingInfo",
      opaqueNetworkId: textAt(summary, "opaqueNetworkId/#text"),
      opaqueNetworkType: textAt(summary, "opaqueNetworkType/#text"),
    };
  }
  const deviceName = textAt(summary, "name/#text");
  return { "@xsi:type": "VirtualEthernetCardNetworkBackingInfo", deviceName, network: referenceElement(network) };
}
