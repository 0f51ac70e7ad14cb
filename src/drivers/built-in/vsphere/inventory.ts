import { z } from "zod";
import type { CallContext, MachineRef } from "../../contract.js";
import { jsonIn } from "../../kit/api-request.js";
import { machineUuidOf, markFor, type Guest, type Mark } from "../../kit/hypervisor/ownership.js";
import { textAt } from "../../kit/xml.js";
import type { Api } from "./api.js";
import type { VsphereMachine } from "./schemas.js";
import type { ManagedObject } from "./session.js";
import { referenceElement, type Reference } from "./soap.js";

export interface Vm extends Guest {
  readonly reference: Reference;
  readonly biosUuid?: string;
  readonly powerState?: string;
  readonly isTemplate: boolean;
  /** Why its state, and perhaps its mark, cannot be relied on. */
  readonly doubt?: string;
  /** The mark of another VM, which a clone or a restored backup inherits. */
  readonly copiedMark?: Mark;
}

export const MARK_KEY = "kubellows.mark";
// One key, because the whole of extraConfig holds the user data.
const MARK_PATH = `config.extraConfig["${MARK_KEY}"]`;
const PATHS = [
  "name",
  MARK_PATH,
  "config.uuid",
  "config.instanceUuid",
  "config.template",
  "runtime.powerState",
  "runtime.connectionState",
];
const markSchema = z.object({ owner: z.string(), group: z.string(), name: z.string(), ip: z.string().optional() });

/** From every folder: a VM may have been moved, or made while the group had another folder. */
export async function allVms(api: Api): Promise<Vm[]> {
  return (await api.readAll("VirtualMachine", PATHS)).map(vmOf);
}

/** The VMs that this name may mean. Only an adopted one with no id takes a search of the whole inventory. */
export async function vmsNamed(
  api: Api,
  { name, id }: MachineRef,
  context: CallContext<VsphereMachine>,
): Promise<Vm[]> {
  const { adopt, folder: inventoryPath } = context.group.machine;
  if (id === undefined && adopt.includes(name)) return (await allVms(api)).filter((vm) => vm.name === name);
  // The instance UUID finds a VM wherever it is and whatever it is called.
  const uuid = machineUuidOf(markFor(name, context));
  const [folder] = await api.search("FindByInventoryPath", { inventoryPath });
  const candidates = [
    ...(await api.search("FindAllByUuid", { uuid, vmSearch: "true", instanceUuid: "true" })),
    ...(folder ? await api.search("FindChild", { entity: referenceElement(folder), name }) : []),
  ].filter(({ type }) => type === "VirtualMachine");
  const vms: Vm[] = [];
  for (const vmId of new Set([...candidates.map((vm) => vm.id), ...(id === undefined ? [] : [id])])) {
    const vm = await readVm(api, { type: "VirtualMachine", id: vmId });
    if (vm?.name === name) vms.push(vm);
  }
  return vms;
}

export async function readVm(api: Api, reference: Reference): Promise<Vm | undefined> {
  const object = await api.readObject(reference, PATHS);
  return object && vmOf(object);
}

function vmOf({ reference, properties, unread }: ManagedObject): Vm {
  const text = (path: string): string | undefined => textAt(properties, `${path}/#text`);
  const name = text("name");
  if (name === undefined) throw new Error(`vCenter does not give the name of ${reference.id}`);
  const written = markSchema.safeParse(jsonIn(text(`${MARK_PATH}/value`) ?? "")).data;
  // vCenter gives any copy another instance UUID.
  const isOriginal = written && text("config.instanceUuid")?.toLowerCase() === machineUuidOf(written);
  const biosUuid = text("config.uuid")?.toLowerCase();
  const connection = text("runtime.connectionState") ?? "unreadable";
  const noConfiguration = biosUuid ? undefined : "vCenter has no configuration of it, as during a clone";
  const failedRead = unread.length > 0 ? `vCenter failed to read its ${unread.join(", ")}` : undefined;
  return {
    reference,
    id: reference.id,
    ...(isOriginal ? { name: written.name, mark: written } : { name, copiedMark: written }),
    biosUuid,
    powerState: text("runtime.powerState"),
    isTemplate: text("config.template") === "true",
    doubt: connection === "connected" ? (failedRead ?? noConfiguration) : `vCenter shows it as ${connection}`,
  };
}
