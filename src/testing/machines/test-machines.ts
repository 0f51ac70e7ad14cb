import type { CallContext, MachineRef, MachinesBackend, StaticAddress } from "../../drivers/contract.js";
import { driverCodeOf } from "../../drivers/driver-error.js";
import { systemClock } from "../../support/clock.js";
import { messageOf } from "../../support/text.js";
import { pendingGone } from "../expectations.js";
import { named, type Probe, type Scope } from "../probe.js";
import { randomText } from "../scopes.js";

interface Attempt {
  readonly scope: Scope;
  readonly name: string;
  id?: string;
  /** False while a create may yet land: it is running, was aborted or threw. */
  answered: boolean;
  gone: boolean;
}

export interface CreateInput {
  readonly userData: string | undefined;
  /** Each is one machine's until that is gone. When all are taken, a machine gets none. */
  readonly addresses: readonly StaticAddress[];
}

const LONGEST_LANDING_MS = 10_000;

/** Every create of a run goes through here, so that the clean-up deletes all of these names and no other. */
export class TestMachines {
  /** How long the slowest create took. */
  createMs = 0;
  readonly #attempts: Attempt[] = [];
  readonly #strays = new Set<string>();
  readonly #probe: Probe;
  readonly #backend: MachinesBackend;
  readonly #input: CreateInput;
  readonly #addresses = new Map<string, StaticAddress | undefined>();

  constructor(probe: Probe, backend: MachinesBackend, input: CreateInput) {
    this.#probe = probe;
    this.#backend = backend;
    this.#input = input;
  }

  freshName(): string {
    return this.#probe.scope.group.namePrefix + randomText(8);
  }

  /** The same on every retry. */
  addressOf(name: string): StaticAddress | undefined {
    if (!this.#addresses.has(name)) {
      const taken = new Set(this.#addresses.values());
      this.#addresses.set(
        name,
        this.#input.addresses.find((address) => !taken.has(address)),
      );
    }
    return this.#addresses.get(name);
  }

  /** The bare call, for a check that wants to abort it. */
  async sendCreate(name: string, scope: Scope, context: CallContext): Promise<MachineRef> {
    const attempt: Attempt = { scope, name, answered: false, gone: false };
    this.#attempts.push(attempt);
    const address = this.addressOf(name);
    const request = { name, userData: this.#input.userData, ...(address && { address }) };
    const start = systemClock.now();
    try {
      const id: unknown = (await this.#backend.create(request, context))?.id;
      if (typeof id === "string") attempt.id = id || undefined;
      else if (id !== undefined && id !== null)
        throw new Error(`it returned an id that is a ${typeof id}, not a string`);
      attempt.answered = true;
      this.createMs = Math.max(this.createMs, systemClock.now() - start);
      return { name, id: attempt.id };
    } catch (error) {
      const code = driverCodeOf(error);
      attempt.answered = code !== undefined && code !== "unavailable";
      // The name is someone else's, so it must not be deleted.
      if (code === "conflict") this.#attempts.splice(this.#attempts.indexOf(attempt), 1);
      throw error;
    }
  }

  create(name: string, scope = this.#probe.scope): Promise<MachineRef> {
    return this.#probe.call(`create of ${name}`, (context) => this.sendCreate(name, scope, context), scope);
  }

  delete({ name, id }: MachineRef, scope = this.#probe.scope): Promise<void> {
    const machine = id === undefined ? { name } : { name, id };
    return this.#probe.call(`delete of ${name}`, (context) => this.#backend.delete(machine, context), scope);
  }

  /** Waits until no create that lost its answer is likely to be under way in the backend. */
  async outwaitCreates(): Promise<void> {
    if (this.#attempts.some((attempt) => !attempt.answered && !attempt.gone)) {
      await this.#probe.pause(Math.min(this.createMs * 2, LONGEST_LANDING_MS));
    }
    await this.#probe.outwaitLag();
  }

  /** Waits until the name is no longer listed. */
  async awaitGone(name: string): Promise<void> {
    await this.#probe.until((listing) => pendingGone(this.#probe, named(listing, name)));
    this.#addresses.delete(name);
    for (const attempt of this.#attempts) attempt.gone ||= attempt.name === name && attempt.scope === this.#probe.scope;
  }

  async cleanUp(): Promise<void> {
    if (this.#attempts.length === 0) return;
    await this.outwaitCreates();
    const errors: unknown[] = [];
    for (const scope of new Set(this.#attempts.map((attempt) => attempt.scope))) {
      await this.#sweep(scope).catch((error: unknown) => errors.push(error));
    }
    if (errors.length > 0) throw errors[0];
  }

  leftovers(): string[] {
    const names = new Set(this.#attempts.filter((attempt) => !attempt.gone).map((attempt) => attempt.name));
    return [...names, ...[...this.#strays].map((name) => `${name} (listed, but the test did not ask for this name)`)];
  }

  async #sweep(scope: Scope): Promise<void> {
    const probe = this.#probe;
    const attempts = this.#attempts.filter((attempt) => attempt.scope === scope);
    const asked = new Set<string>();
    const failures = new Map<string, unknown>();
    const remove = async ({ name, id }: MachineRef): Promise<void> => {
      const key = JSON.stringify([name, id]);
      if (asked.has(key)) return;
      asked.add(key);
      await this.delete({ name, id }, scope).catch((error: unknown) => failures.set(name, error));
    };
    // First without looking, because list may be the function that is broken.
    for (const attempt of attempts) if (!attempt.gone) await remove(attempt);
    await probe.outwaitLag();
    await probe.until(async (listing) => {
      const ours = listing.machines.filter(({ name }) => attempts.some((attempt) => attempt.name === name));
      for (const attempt of attempts) attempt.gone = named(listing, attempt.name).length === 0;
      if (scope === probe.scope) {
        this.#strays.clear();
        for (const machine of listing.machines) if (!ours.includes(machine)) this.#strays.add(machine.name);
      }
      for (const machine of ours) if (machine.state !== "stopping") await remove(machine);
      const pending = pendingGone(probe, ours);
      const failure = ours.map(({ name }) => failures.get(name)).find(Boolean);
      return pending && failure ? { ...pending, complaint: `${pending.complaint}: ${messageOf(failure)}` } : pending;
    }, scope);
    // An empty listing says nothing about a create that is still running, nor is it proof when the delete failed.
    for (const attempt of attempts) {
      const undeleted = scope === probe.scope && failures.has(attempt.name);
      if (undeleted || (!attempt.answered && probe.busy)) attempt.gone = false;
    }
  }
}
