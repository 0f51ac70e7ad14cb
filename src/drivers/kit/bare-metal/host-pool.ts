import { setMaxListeners } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { systemClock, type Clock } from "../../../support/clock.js";
import { startDeadline, withDeadline } from "../../../support/deadline.js";
import { messageOf, plainText, plural } from "../../../support/text.js";
import { CallLimiter } from "../call-limiter.js";
import type { CallContext, DriverLog, Machine, MachineRef, PoolBackend } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { HostLink } from "./host-link.js";
import { HostPower } from "./host-power.js";
import type { PoolHost, PoolMachine, PoolOptions } from "./pool-schemas.js";
import { LoginRefused, type PowerSwitch } from "./power-switch.js";

const PATIENCE_WITH_FAILING_HOST_MS = 1000;

interface Entry<Host> {
  readonly host: Host;
  readonly power: HostPower;
  /** Aborted when the host's configuration changes. */
  readonly retired: AbortController;
  last?: Machine;
  /** A reading of a host that failed before. It may outlast the listing that began it. */
  retry?: Promise<Machine>;
  loggedError?: string;
}

/** The pool backend of all bare-metal drivers. They differ only in the switch that `connect` makes for a host. */
export class HostPool<Host extends PoolHost> implements PoolBackend<PoolMachine<Host>> {
  readonly #entries = new Map<string, Entry<Host>>();
  readonly #closing = new AbortController();
  // Apart, so that hosts which do not answer cannot use up the turns of those that do.
  readonly #reads: CallLimiter;
  readonly #retries: CallLimiter;

  constructor(
    private readonly connect: (host: Host) => PowerSwitch,
    private readonly options: PoolOptions,
    private readonly log: DriverLog,
    private readonly clock: Clock = systemClock,
  ) {
    this.#reads = new CallLimiter({ concurrency: options.parallelReads }, clock);
    this.#retries = new CallLimiter({ concurrency: options.parallelReads }, clock);
    setMaxListeners(0, this.#closing.signal);
  }

  async list({ group, signal }: CallContext<PoolMachine<Host>>): Promise<Machine[]> {
    signal.throwIfAborted();
    setMaxListeners(0, signal);
    const machines = await Promise.all(
      group.machine.hosts.map(async (host): Promise<Machine> => {
        this.#retireIfChanged(host);
        if (host.disabled) return { name: host.name, state: "unknown", disabled: true };
        const entry = this.#entryOf(host);
        return entry.last?.error ? this.#retry(entry, entry.last) : this.#read(entry, this.#reads, signal);
      }),
    );
    signal.throwIfAborted();
    const enabled = machines.filter(({ disabled }) => !disabled);
    if (enabled.length > 0 && enabled.every(({ error }) => error)) throw new Error(describeOutage(enabled));
    for (const machine of enabled) this.#logChange(machine);
    return withoutSharedUuids(machines);
  }

  powerOn({ name }: MachineRef, context: CallContext<PoolMachine<Host>>): Promise<void> {
    return this.#switch(name, "powerOn", context);
  }

  powerOff({ name }: MachineRef, context: CallContext<PoolMachine<Host>>): Promise<void> {
    return this.#switch(name, "powerOff", context);
  }

  async close(): Promise<void> {
    this.#closing.abort(new Error("the driver is being closed"));
    await Promise.all([...this.#entries.values()].map(({ power }) => power.link.close()));
  }

  async #switch(
    name: string,
    change: "powerOn" | "powerOff",
    { group, signal }: CallContext<PoolMachine<Host>>,
  ): Promise<void> {
    const { power, retired } = this.#switchable(name, group.machine);
    const call = startDeadline(this.clock, Infinity, { signal });
    const retire = (): void => call.abort(retired.signal.reason);
    retired.signal.addEventListener("abort", retire);
    try {
      await power[change](call.signal);
    } finally {
      retired.signal.removeEventListener("abort", retire);
      call.end();
    }
  }

  #switchable(name: string, { hosts }: PoolMachine<Host>): Entry<Host> {
    const host = hosts.find((candidate) => candidate.name === name);
    if (!host) throw new DriverError("rejected", `${name} is not one of the group's hosts`);
    this.#retireIfChanged(host);
    if (host.disabled) throw new DriverError("rejected", `${name} is disabled, so it is not switched`);
    return this.#entryOf(host);
  }

  /** A change under way must not go on to force off a host that is now disabled, or whatever is at a new address. */
  #retireIfChanged(host: Host): void {
    const entry = this.#entries.get(host.name);
    if (!entry || isDeepStrictEqual(entry.host, host)) return;
    this.#entries.delete(host.name);
    entry.retired.abort(new Error(`the configuration of ${host.name} has changed`));
    void entry.power.link.close();
  }

  #entryOf(host: Host): Entry<Host> {
    const known = this.#entries.get(host.name);
    if (known) return known;
    const { options, clock, log } = this;
    const link = new HostLink(() => this.connect(host), options.hostTimeout, clock);
    const entry = { host, power: new HostPower(host.name, link, options, clock, log), retired: new AbortController() };
    this.#entries.set(host.name, entry);
    return entry;
  }

  async #read(entry: Entry<Host>, limiter: CallLimiter, signal: AbortSignal): Promise<Machine> {
    const { name } = entry.host;
    const release = await limiter.acquire();
    try {
      entry.last = { name, ...(await entry.power.read(signal)) };
    } catch (cause) {
      const code = cause instanceof LoginRefused ? "login-refused" : "unreadable";
      const error = { code, message: plainText(messageOf(cause)) };
      const unknown: Machine = { ...entry.last, name, state: "unknown", error };
      if (signal.aborted) return unknown;
      entry.last = unknown;
    } finally {
      release();
    }
    return entry.last;
  }

  /** A dead BMC would otherwise hold up every listing for the whole of `hostTimeout`. */
  #retry(entry: Entry<Host>, failed: Machine): Promise<Machine> {
    entry.retry ??= this.#read(entry, this.#retries, this.#closing.signal).finally(() => (entry.retry = undefined));
    const { retry } = entry;
    return withDeadline(this.clock, PATIENCE_WITH_FAILING_HOST_MS, () => retry).catch(() => failed);
  }

  #logChange({ name, error }: Machine): void {
    const entry = this.#entries.get(name);
    if (!entry || entry.loggedError === error?.message) return;
    entry.loggedError = error?.message;
    if (error) this.log.warn({ host: name, error: error.message }, "cannot read the host's power state");
    else this.log.info({ host: name }, "the host's power state can be read again");
  }
}

function describeOutage([first, ...others]: readonly Machine[]): string {
  const rest = others.length > 0 ? ` (and ${plural(others.length, "other host")})` : "";
  return `no host can be read: ${first?.name}: ${first?.error?.message}${rest}`;
}

/** Some boards all carry one UUID, which would match a host to its neighbour's Node. */
function withoutSharedUuids(machines: readonly Machine[]): Machine[] {
  const counts = new Map<string | undefined, number>();
  for (const { systemUuid } of machines) counts.set(systemUuid, (counts.get(systemUuid) ?? 0) + 1);
  return machines.map(({ systemUuid, ...machine }) =>
    systemUuid !== undefined && counts.get(systemUuid) === 1 ? { ...machine, systemUuid } : machine,
  );
}
