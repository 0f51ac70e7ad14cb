import { backoffMs, sleep, systemClock } from "../../../support/clock.js";
import { messageOf } from "../../../support/text.js";
import type { CreateRequest, Machine, MachineRef, MachinesBackend } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { path, withoutCode } from "../../kit/api-request.js";
import { guestsToDelete, guestToRestart, guestToResume } from "../../kit/hypervisor/ownership.js";
import { SetupCheck } from "../../kit/hypervisor/setup-check.js";
import { Turns } from "../../kit/turns.js";
import { ignoreNotFound, IncusError, isBusy } from "./api-error.js";
import type { IncusApi } from "./api.js";
import { checkSetup } from "./check-setup.js";
import { devicesOf, instanceSpecOf } from "./instance-spec.js";
import { findInstances, isRunning, listMachines, type Context, type Instance } from "./instances.js";
import type { IncusMachine } from "./schemas.js";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;

export class IncusBackend implements MachinesBackend<IncusMachine> {
  readonly #setup = new SetupCheck();
  readonly #turns = new Turns();

  constructor(private readonly api: IncusApi) {}

  async list(context: Context): Promise<Machine[]> {
    await this.#setup.once(context.group, () => checkSetup(this.api, context));
    return listMachines(this.api, context);
  }

  create(request: CreateRequest, context: Context): Promise<{ id?: string }> {
    const { name } = request;
    return this.#change(name, context, async (found) => {
      const instance = guestToResume(found, name, context) ?? (await this.#make(request, context));
      // The create's own `start` is ignored by LXD 5.0.
      if (instance.status === "Stopped") await this.#startNew(instance, context);
      return { id: instance.id || undefined };
    });
  }

  delete(machine: MachineRef, context: Context): Promise<void> {
    return this.#change(machine.name, context, async (found) => {
      for (const instance of guestsToDelete(found, machine, context)) await this.#remove(instance, context);
    });
  }

  restart(machine: MachineRef, context: Context): Promise<void> {
    return this.#change(machine.name, context, async (found) => {
      const instance = guestToRestart(found, machine, context);
      if (isRunning(instance)) return this.#switch(instance, "restart", context);
      if (instance.status !== "Stopped") await this.#stop(instance, context);
      await this.#switch(instance, "start", context);
    });
  }

  /** Acts on what has that name once nothing else is at work on it, such as a create from before a crash. */
  #change<Result>(name: string, { signal }: Context, act: (found: Instance[]) => Promise<Result>): Promise<Result> {
    return this.#turns.take(name, signal, async () => {
      for (let attempt = 1; ; attempt++) {
        await this.api.awaitOperationsOn(name, signal);
        try {
          return await act(await findInstances(this.api, name, signal));
        } catch (error) {
          if (!isBusy(error)) throw error;
        }
        await sleep(systemClock, backoffMs(attempt, FIRST_PAUSE_MS, LONGEST_PAUSE_MS), signal);
      }
    });
  }

  async #make(request: CreateRequest, context: Context): Promise<Instance> {
    const { name } = request;
    const { signal, group } = context;
    const body = instanceSpecOf(request, await devicesOf(this.api, context), context);
    const call = { method: "POST", path: "/instances", query: { target: group.machine.target }, body } as const;
    let failure: IncusError | undefined;
    await this.api.run(`create ${name}`, call, signal).catch((error: unknown) => {
      if (!(error instanceof IncusError) || error.status === 403) throw error;
      failure = error;
    });
    // The failure may be due to a twin of this call. In a project that the twin has filled, it even names the limit.
    const found = await this.#findAfterChange(name, context);
    const instance = guestToResume(found, name, context);
    if (!instance) throw failure ?? new Error(`${name} was created, and is gone again`);
    return instance;
  }

  async #startNew(instance: Instance, context: Context): Promise<void> {
    try {
      await this.#switch(instance, "start", context);
    } catch (error) {
      if (!(error instanceof IncusError) || isBusy(error)) throw error;
      const [now] = await this.#findAfterChange(instance.name, context);
      if (now && isRunning(now)) return;
      // A code would say that nothing is left, and an instance that has been at work is not thrown away.
      if (instance.hasRun || !error.driverCode) throw new Error(error.message, { cause: error });
      if (now) await this.#remove(now, context).catch(withoutCode);
      throw error;
    }
  }

  async #findAfterChange(name: string, { signal }: Context): Promise<Instance[]> {
    await this.api.awaitOperationsOn(name, signal).catch(withoutCode);
    return findInstances(this.api, name, signal).catch(withoutCode);
  }

  async #remove(instance: Instance, context: Context): Promise<void> {
    const { name } = instance;
    // The server would let it be stopped first.
    if (instance.isProtected)
      throw new DriverError("rejected", `${name} has security.protection.delete, so it is left alone`);
    if (instance.status !== "Stopped") await this.#stop(instance, context).catch(ignoreNotFound);
    const call = { method: "DELETE", path: path`/instances/${name}` } as const;
    await this.api.run(`delete ${name}`, call, context.signal).catch(ignoreNotFound);
  }

  async #stop(instance: Instance, context: Context): Promise<void> {
    await this.#switch(instance, "stop", context).catch((error: unknown) => {
      if (!/already stopped/i.test(messageOf(error))) throw error;
    });
  }

  /** By force: its Node has been drained, or hangs. */
  #switch({ name }: Instance, action: "start" | "stop" | "restart", { signal }: Context): Promise<void> {
    const body = { action, force: action !== "start", timeout: -1 };
    return this.api.run(`${action} ${name}`, { method: "PUT", path: path`/instances/${name}/state`, body }, signal);
  }
}
