import { setMaxListeners } from "node:events";
import { z } from "zod";
import { systemClock } from "../../../support/clock.js";
import { untilAborted, withDeadline } from "../../../support/deadline.js";
import type { CallContext, CreateRequest, DriverLog, Machine, MachineRef, MachinesBackend } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { parseJsonAnswer, path } from "../../kit/api-request.js";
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
import { hasStatus } from "./api-error.js";
import { Api, type ApiCall } from "./api.js";
import { checkSize, isOversized } from "./check-size.js";
import { createCall } from "./create-call.js";
import { Inventory } from "./inventory.js";
import { logIn, type Token } from "./keystone.js";
import { checkZoneAndKeyPair, findResources } from "./resources.js";
import type { OpenstackMachine, OpenstackOptions } from "./schemas.js";
import type { Server } from "./server.js";

type Context = CallContext<OpenstackMachine>;

const createdSchema = z.object({ server: z.object({ id: z.string() }) });
const LONGEST_CREATE_MS = 5 * 60_000;

export class OpenstackBackend implements MachinesBackend<OpenstackMachine> {
  readonly #turns = new Turns();
  readonly #setup = new SetupCheck();
  readonly #inventory = new Inventory();
  readonly #closing = new AbortController();
  readonly #login: LoginSession<Token>;

  constructor(
    private readonly options: OpenstackOptions,
    private readonly log: DriverLog,
  ) {
    this.#login = new LoginSession((signal) => logIn(options, signal));
    // Each create under way listens to it.
    setMaxListeners(0, this.#closing.signal);
  }

  async list(context: Context): Promise<Machine[]> {
    const api = this.#api(context.signal);
    const servers = await this.#inventory.survey(api, (server) => standingOf(server, context) !== "foreign");
    await this.#setup.once(context.group, () => this.#checkSetup(api, context));
    const region = this.options.regionalProviderId ? (await api.project()).region : "";
    return servers.map((server) => {
      const { name, id, state, error } = server;
      return {
        name,
        id,
        state,
        ...(error && { error }),
        providerId: `openstack://${region}/${id}`,
        systemUuid: id,
        ...ownershipFieldsOf(server, context),
      };
    });
  }

  create(request: CreateRequest, context: Context): Promise<{ id: string }> {
    const { signal, group } = context;
    const api = this.#api(signal);
    const { name } = request;
    const created = this.#turns.take(name, signal, async () => {
      const earlier = guestToResume(await this.#inventory.named(api, { name }), name, context);
      if (earlier?.state === "stopping") throw new DriverError("unavailable", `an earlier ${name} is being deleted`);
      if (earlier) return { id: earlier.id };
      const resources = await findResources(api, group.machine);
      checkSize(group, resources);
      const mark = markFor(name, context, request.address);
      signal.throwIfAborted();
      const id = await this.#sendToTheEnd(createCall(request, mark, group.machine, resources));
      this.#inventory.addMember({ id, name, mark, state: "starting" });
      return { id };
    });
    return untilAborted(created, signal);
  }

  delete(machine: MachineRef, context: Context): Promise<void> {
    const api = this.#api(context.signal);
    return this.#turns.take(machine.name, context.signal, async () => {
      for (const { id } of guestsToDelete(await this.#withinReach(api, machine), machine, context)) {
        await api.send({ method: "DELETE", service: "compute", path: path`/servers/${id}` }).catch((error: unknown) => {
          if (!hasStatus(error, 404)) throw error;
        });
      }
    });
  }

  restart(machine: MachineRef, context: Context): Promise<void> {
    const api = this.#api(context.signal);
    return this.#turns.take(machine.name, context.signal, async () => {
      const { id } = guestToRestart(await this.#withinReach(api, machine), machine, context);
      // Unlike a soft one, it needs no help from the guest, and starts a server that is off.
      const body = { reboot: { type: "HARD" } };
      await api.send({ method: "POST", service: "compute", path: path`/servers/${id}/action`, body });
    });
  }

  close(): void {
    this.#closing.abort(new Error("the driver is being closed"));
  }

  #api(signal: AbortSignal): Api {
    return new Api(this.options, this.#login, signal);
  }

  /**
   * Nova goes on with a create whose client has left. So this request outlives an abort and keeps the name's turn,
   * and a retry or a delete finds its server.
   */
  async #sendToTheEnd(call: ApiCall): Promise<string> {
    const send = (signal: AbortSignal): Promise<string> => this.#api(signal).send(call);
    const answer = await withDeadline(systemClock, LONGEST_CREATE_MS, send, { signal: this.#closing.signal });
    return parseJsonAnswer(createdSchema, answer, "Nova's answer to the create").server.id;
  }

  async #withinReach(api: Api, machine: MachineRef): Promise<Server[]> {
    const named = await this.#inventory.named(api, machine);
    // A search by name misses a server that has been renamed, and one in a cell that is down.
    const servers = named.length > 0 ? named : await this.#inventory.survey(api, ({ name }) => name === machine.name);
    if (!servers.some(({ isOutOfReach }) => isOutOfReach)) return servers;
    throw new DriverError("unavailable", `${machine.name} is in a cell that is down`);
  }

  async #checkSetup(api: Api, { group }: Context): Promise<void> {
    const resources = await findResources(api, group.machine);
    checkSize(group, resources);
    await checkZoneAndKeyPair(api, group.machine);
    if (!isOversized(group, resources)) return;
    const { name: flavor, vcpus, ram: memoryMib } = resources.flavor;
    this.log.warn(
      { group: group.id, flavor, vcpus, memoryMib },
      "the flavor is larger than template.capacity, so the autoscaler will add more machines than are needed",
    );
  }
}
