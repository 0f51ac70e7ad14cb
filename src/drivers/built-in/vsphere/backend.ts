import { systemClock } from "../../../support/clock.js";
import { withDeadline } from "../../../support/deadline.js";
import type { CallContext, CreateRequest, Machine, MachineRef, MachinesBackend } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { withoutCode } from "../../kit/api-request.js";
import {
  guestsToDelete,
  guestToRestart,
  guestToResume,
  markFor,
  ownershipFieldsOf,
  standingOf,
} from "../../kit/hypervisor/ownership.js";
import { SetupCheck } from "../../kit/hypervisor/setup-check.js";
import { LoginSession } from "../../kit/login-session.js";
import { Turns } from "../../kit/turns.js";
import { Api } from "./api.js";
import { cloneCall } from "./clone-call.js";
import { Clones } from "./clones.js";
import { allVms, vmsNamed, type Vm } from "./inventory.js";
import type { VsphereMachine, VsphereOptions } from "./schemas.js";
import { logIn, type Session } from "./session.js";
import { findObject, findSite } from "./site.js";
import { Fault } from "./soap.js";
import { destroyVm, restartVm, setPower } from "./vm-actions.js";

type Context = CallContext<VsphereMachine>;

const LOGOUT_LIMIT_MS = 5000;

export class VsphereBackend implements MachinesBackend<VsphereMachine> {
  readonly #turns = new Turns();
  readonly #setup = new SetupCheck();
  readonly #clones = new Clones();
  readonly #login: LoginSession<Session>;

  constructor(options: VsphereOptions) {
    this.#login = new LoginSession((signal) => logIn(options, signal));
  }

  async list(context: Context): Promise<Machine[]> {
    const api = new Api(this.#login, context.signal);
    const vms = (await allVms(api)).filter(({ isTemplate }) => !isTemplate);
    // vCenter hides what an account may not see, so one that has lost its role would find no machines.
    await findObject(api, "folder", context.group.machine.folder);
    await this.#setup.once(context.group, () => findSite(api, context.group));
    const members = vms.filter((vm) => standingOf(vm, context) !== "foreign");
    const names = new Set(members.map(({ name }) => name));
    const unsure = vms.filter((vm) => !names.has(vm.name) && mayBeOurs(vm, context));
    return [...members, ...unsure].map((vm) => machineOf(vm, context));
  }

  create(request: CreateRequest, context: Context): Promise<{ id: string }> {
    const api = new Api(this.#login, context.signal);
    const { name } = request;
    const find = async (): Promise<Vm | undefined> =>
      guestToResume(await this.#named(api, { name }, context), name, context);
    return this.#turns.take(name, context.signal, async () => {
      const earlier = await find();
      if (earlier) return this.#resume(api, earlier);
      const { machine } = context.group;
      const site = await findSite(api, context.group);
      const call = cloneCall(site, markFor(name, context, request.address), request, machine);
      const fault = await this.#clones.run(api, call);
      // What took the name, or the last room, may be an earlier clone of this very machine.
      if (fault) await this.#clones.awaitStrays(api, machine.template);
      const vm = await find();
      if (!vm) throw fault ?? new Error(`vCenter has cloned ${name}, but does not show it`);
      if (fault?.type === "DuplicateName") return this.#resume(api, vm);
      await setPower(api, vm, "poweredOn").catch(async (error: unknown) => {
        // Either code promises that nothing is left.
        if (error instanceof Fault && error.driverCode) await destroyVm(api, vm).catch(withoutCode);
        throw error;
      });
      return { id: vm.id };
    });
  }

  delete(machine: MachineRef, context: Context): Promise<void> {
    const api = new Api(this.#login, context.signal);
    const find = async (): Promise<Vm[]> => guestsToDelete(await this.#named(api, machine, context), machine, context);
    return this.#turns.take(machine.name, context.signal, async () => {
      let vms = await find();
      if (vms.length === 0) {
        await this.#clones.awaitStrays(api, context.group.machine.template);
        vms = await find();
      }
      for (const vm of vms) await destroyVm(api, vm);
    });
  }

  restart(machine: MachineRef, context: Context): Promise<void> {
    const api = new Api(this.#login, context.signal);
    return this.#turns.take(machine.name, context.signal, async () =>
      restartVm(api, guestToRestart(await this.#named(api, machine, context), machine, context)),
    );
  }

  /** vCenter allows only so many sessions. One that is not ended here expires by itself. */
  async close(): Promise<void> {
    const session = this.#login.current;
    if (!session) return;
    const logout = { method: "Logout", on: session.service("sessionManager") };
    await withDeadline(systemClock, LOGOUT_LIMIT_MS, (signal) => session.call(logout, signal)).catch(() => {});
  }

  /** A VM from an earlier call may have run, so only a delete takes it away. */
  async #resume(api: Api, vm: Vm): Promise<{ id: string }> {
    await setPower(api, vm, "poweredOn").catch(withoutCode);
    return { id: vm.id };
  }

  async #named(api: Api, machine: MachineRef, context: Context): Promise<Vm[]> {
    const vms = await vmsNamed(api, machine, context);
    if (vms.some(({ isTemplate }) => isTemplate)) throw new DriverError("conflict", `${machine.name} is a template`);
    const doubt = vms.find((vm) => vm.doubt)?.doubt;
    if (doubt) throw new DriverError("unavailable", `${machine.name} cannot be changed now: ${doubt}`);
    return vms;
  }
}

/** A VM whose mark cannot be read, or one that has lost the UUID that proves it. */
function mayBeOurs({ name, mark, copiedMark, doubt }: Vm, { owner, group }: Context): boolean {
  if (copiedMark) return copiedMark.owner === owner && copiedMark.group === group.id && copiedMark.name === name;
  return !mark && doubt !== undefined && name.startsWith(group.namePrefix);
}

function machineOf(vm: Vm, context: Context): Machine {
  const { name, id, biosUuid, powerState } = vm;
  const standing = standingOf(vm, context);
  const doubt =
    vm.doubt ?? (standing === "foreign" ? "it has the mark of a machine, but another instance UUID" : undefined);
  return {
    name,
    id,
    ...(doubt === undefined && powerState !== undefined
      ? { state: powerState === "poweredOn" ? "running" : "stopped" }
      : { state: "unknown", error: { code: "unreadable", message: doubt ?? "vCenter does not give its power state" } }),
    ...(biosUuid && { providerId: `vsphere://${biosUuid}`, systemUuid: biosUuid }),
    ...ownershipFieldsOf(vm, context),
  };
}
