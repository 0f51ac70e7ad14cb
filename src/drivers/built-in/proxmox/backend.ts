import type {
  CallContext,
  CreateRequest,
  DriverLog,
  Machine,
  MachineRef,
  MachinesBackend,
  MachineState,
} from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { machineSizeOf, MIB } from "../../kit/hypervisor/machine-fields.js";
import {
  guestsToDelete,
  guestToRestart,
  guestToResume,
  markFor,
  ownershipFieldsOf,
  standingOf,
} from "../../kit/hypervisor/ownership.js";
import { roomiestHost } from "../../kit/hypervisor/roomiest-host.js";
import { SetupCheck } from "../../kit/hypervisor/setup-check.js";
import { Turns } from "../../kit/turns.js";
import { Api, ApiError, TaskFailure } from "./api.js";
import { CloneTasks } from "./clone-tasks.js";
import { isFinal, isPassing, Refusal } from "./failures.js";
import { Inventory } from "./inventory.js";
import { findSites, takenMibOf, type Reservation } from "./placement.js";
import { restartVm } from "./power.js";
import { vmPath, type Vm } from "./read-cluster.js";
import { Remover } from "./remove-machine.js";
import type { ProxmoxMachine, ProxmoxOptions } from "./schemas.js";
import { startMachine } from "./start-machine.js";
import { describeMark } from "./vm-config.js";
import { freeVmId, isVmIdFree } from "./vm-ids.js";

type Context = CallContext<ProxmoxMachine>;

/** A VM that exists already, or one whose clone has been asked for. */
interface Claim {
  readonly vm: Vm;
  readonly cloned?: Promise<void>;
}

/** Why each node that was tried could not take the machine. */
type Refusals = Map<string, Refusal>;

// No machine has this name.
const PLACEMENT = "";
const CLONE_ATTEMPTS = 8;

export class ProxmoxBackend implements MachinesBackend<ProxmoxMachine> {
  readonly #turns = new Turns();
  readonly #setup = new SetupCheck();
  readonly #reservations = new Map<string, Reservation>();
  readonly #inventory: Inventory;
  readonly #clones: CloneTasks;
  readonly #remover: Remover;

  constructor(
    private readonly options: ProxmoxOptions,
    log: DriverLog,
  ) {
    this.#remover = new Remover(log);
    this.#inventory = new Inventory(options);
    this.#clones = new CloneTasks(options.tokenId);
  }

  async list(context: Context): Promise<Machine[]> {
    const api = new Api(this.options, context.signal);
    const { cluster, guests } = await this.#inventory.survey(api, context);
    await this.#setup.once(context.group, () => findSites(api, cluster, context.group));
    return guests.flatMap((guest) => {
      if (standingOf(guest, context) === "foreign") return [];
      const { name, id, systemUuid, vm } = guest;
      const providerId = `proxmox://${this.options.region}/${id}`;
      return {
        name,
        id,
        state: stateOf(vm),
        providerId,
        systemUuid,
        ...(cluster.nodes.some((node) => node.name === vm.node && !node.answers) && {
          error: { code: "unreachable", message: `the node ${vm.node} does not answer` },
        }),
        ...ownershipFieldsOf(guest, context),
      };
    });
  }

  create(request: CreateRequest, context: Context): Promise<{ id: string }> {
    const api = new Api(this.options, context.signal);
    return this.#turns.take(request.name, context.signal, async () => {
      // Only a start shows whether a node has the bridge, the CPU flags and a free device.
      const refusals: Refusals = new Map();
      for (;;) {
        try {
          return { id: String(await this.#createOnce(api, request, refusals, context)) };
        } catch (error) {
          const node = this.#reservations.get(request.name)?.node;
          if (node === undefined || !(error instanceof Refusal && error.isAboutNode)) throw error;
          refusals.set(node, error);
        } finally {
          this.#reservations.delete(request.name);
        }
      }
    });
  }

  delete(machine: MachineRef, context: Context): Promise<void> {
    const api = new Api(this.options, context.signal);
    return this.#turns.take(machine.name, context.signal, () => this.#remove(api, machine, context));
  }

  restart(machine: MachineRef, context: Context): Promise<void> {
    const api = new Api(this.options, context.signal);
    return this.#turns.take(machine.name, context.signal, async () => {
      const { guests } = await this.#inventory.survey(api, context, machine.name);
      await restartVm(api, guestToRestart(guests, machine, context).vm);
    });
  }

  async #createOnce(api: Api, request: CreateRequest, refusals: Refusals, context: Context): Promise<number> {
    const { name } = request;
    const { vm, cloned } = await this.#clone(api, request, refusals, context);
    if (vm.status === "running") return vm.vmid;
    await startMachine(api, vm, markFor(name, context), request, context.group).catch(async (error: unknown) => {
      // A VM from an earlier call may have run, so only a delete takes it away.
      if (!cloned || !isFinal(error)) throw error;
      await this.#remove(api, { name }, context);
      throw new Refusal(error);
    });
    return vm.vmid;
  }

  async #clone(api: Api, request: CreateRequest, refusals: Refusals, context: Context): Promise<Claim> {
    const { name } = request;
    for (let attempt = 1; ; attempt++) {
      this.#reservations.delete(name);
      try {
        // One at a time, so that each placement counts the memory and the id of the one before.
        const claim = await this.#turns.take(PLACEMENT, context.signal, () =>
          this.#claim(api, request, refusals, context),
        );
        await claim.cloned;
        return claim;
      } catch (error) {
        const vmid = this.#reservations.get(name)?.vmid;
        if (vmid === undefined || !(error instanceof ApiError || error instanceof TaskFailure)) throw error;
        // Another client may take the id first. That arrives as an HTTP error or as a failed task, in many wordings.
        if (!isPassing(error) && (await isVmIdFree(api, vmid))) throw isFinal(error) ? new Refusal(error) : error;
        if (attempt === CLONE_ATTEMPTS)
          throw new DriverError("unavailable", `the clone failed ${attempt} times: ${error.message}`);
      }
    }
  }

  async #claim(api: Api, { name, address }: CreateRequest, refusals: Refusals, context: Context): Promise<Claim> {
    const { machine } = context.group;
    const mark = markFor(name, context, address);
    const reservations = [...this.#reservations.values()];
    // In this order: a rival create of the name has either shown itself by the survey, or collides with us on the id.
    const vmid = await freeVmId(api, mark, this.options.vmIds, new Set(reservations.map((other) => other.vmid)));
    await this.#clones.awaitStrays(api);
    const { cluster, guests } = await this.#inventory.survey(api, context, name);
    const existing = guestToResume(guests, name, context);
    if (existing) return { vm: existing.vm };
    if (vmid === undefined) {
      const { min, max } = this.options.vmIds;
      throw new DriverError("out-of-capacity", `every VM id from ${min} to ${max} is taken`);
    }

    const { memoryMib } = machineSizeOf(context.group);
    const usable = (await findSites(api, cluster, context.group)).filter(
      ({ node }) => !node.inMaintenance && !refusals.has(node.name),
    );
    // A node that is full says more than one that never has the device.
    const refusal =
      [...refusals.values()].find(({ driverCode }) => driverCode === "out-of-capacity") ?? [...refusals.values()][0];
    if (usable.length === 0)
      throw refusal ?? new DriverError("out-of-capacity", "every node that could take a machine is in maintenance");
    const sites = usable.map(({ node, template }) => ({
      name: node.name,
      totalMib: (node.maxmem ?? 0) / MIB,
      takenMib: takenMibOf(node, cluster.vms, reservations),
      limits: this.options,
      template,
    }));
    const { name: node, template } = roomiestHost(sites, memoryMib);
    this.#reservations.set(name, { vmid, node, memoryMib });
    const upid = await api.send("POST", `${vmPath(template)}/clone`, {
      newid: vmid,
      name,
      description: describeMark(mark, vmid),
      pool: this.options.pool,
      full: Number(machine.fullClone),
      storage: machine.storage,
      target: node === template.node ? undefined : node,
    });
    return { vm: { vmid, node }, cloned: this.#clones.watch(api, upid) };
  }

  async #remove(api: Api, machine: MachineRef, context: Context): Promise<void> {
    await this.#clones.awaitStrays(api);
    const { cluster, guests } = await this.#inventory.survey(api, context, machine.name);
    for (const guest of guestsToDelete(guests, machine, context)) await this.#remover.removeVm(api, guest, cluster);
    await this.#remover.removeLooseSeeds(
      api,
      cluster,
      context.group.machine.seedStorage,
      markFor(machine.name, context),
    );
  }
}

function stateOf({ status, lock }: Vm): MachineState {
  if (lock === "clone" && status === "stopped") return "starting";
  if (lock === "destroyed") return "stopping";
  return status === "running" || status === "stopped" ? status : "unknown";
}
