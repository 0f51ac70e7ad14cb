import type { DriverConfig } from "./driver-config.js";
import type { Clock } from "../../support/clock.js";
import { startDeadline, untilAborted, waitAtMost, type Deadline } from "../../support/deadline.js";
import { formatDuration } from "../../support/duration.js";
import type { Redactor } from "../../support/redactor.js";
import { messageOf, plainText } from "../../support/text.js";
import { CallLimiter } from "../kit/call-limiter.js";
import type {
  CallContext,
  CreateRequest,
  DriverGroup,
  DriverKind,
  MachineError,
  MachineRef,
  MachinesBackend,
  OpenContext,
  PoolBackend,
  ScalingGroupBackend,
} from "../contract.js";
import { driverCodeOf, type DriverErrorCode } from "../driver-error.js";
import { BACKEND_FUNCTIONS, missingFunctions } from "../kinds.js";
import { parseListing, type Listing } from "../listing.js";

type Backend = MachinesBackend & PoolBackend & ScalingGroupBackend;

// A wild Retry-After must not silence a driver for days.
const LONGEST_HOLD_MS = 60 * 60_000;

export interface CallFailure {
  readonly status: "failed";
  /** Absent when the outcome is unknown. */
  readonly code?: DriverErrorCode | "timeout";
  /** Plain text with no secrets. */
  readonly message: string;
}

/** `skipped` means that the backend was not called. */
export type CallResult<Value> =
  { readonly status: "ok"; readonly value: Value } | CallFailure | { readonly status: "skipped" };

export interface Call {
  readonly group: DriverGroup;
  /** Asked at the last moment before the backend is called, because a call can wait long for its turn. */
  readonly proceed: () => boolean | Promise<boolean>;
}

export interface DriverCallReport {
  readonly driver: string;
  readonly operation: string;
  readonly outcome: string;
  readonly seconds: number;
}

export interface GuardedDriverOptions {
  readonly config: DriverConfig;
  readonly owner: string;
  /** Called before each attempt to open the driver. */
  readonly prepare: () => Promise<OpenContext>;
  readonly clock: Clock;
  readonly redactor: Redactor;
  readonly observe?: (report: DriverCallReport) => void;
}

/**
 * A driver behind its limits and timeout. No call throws, and whatever the driver returns is validated. It is opened
 * by the first call, and again by the next if that failed.
 */
export class GuardedDriver {
  readonly config: DriverConfig;
  readonly kind: DriverKind;
  readonly #limiter: CallLimiter;
  readonly #inFlight = new Map<Deadline, Promise<unknown>>();
  #opening?: Promise<Backend>;
  #backend?: Backend;
  #closing = false;

  constructor(private readonly options: GuardedDriverOptions) {
    this.config = options.config;
    this.kind = options.config.definition.kind;
    this.#limiter = new CallLimiter(options.config, options.clock);
  }

  list(call: Call): Promise<CallResult<Listing>> {
    const cleaned = <Holder extends { readonly error?: MachineError }>(holder: Holder): Holder =>
      holder.error
        ? { ...holder, error: { code: this.#clean(holder.error.code), message: this.#clean(holder.error.message) } }
        : holder;
    return this.#call("list", call, async (backend, context) => {
      const listing = parseListing(this.kind, await backend.list(context));
      return cleaned({ ...listing, machines: listing.machines.map(cleaned) });
    });
  }

  /** Creates a machine or powers a host on. Gives the backend's handle, if it named one. */
  start(machine: MachineRef, setup: Omit<CreateRequest, "name">, call: Call): Promise<CallResult<string | undefined>> {
    return this.#call(BACKEND_FUNCTIONS[this.kind].start, call, async (backend, context) => {
      if (this.kind === "pool") return void (await backend.powerOn(machine, context));
      const id: unknown = (await backend.create({ name: machine.name, ...setup }, context))?.id;
      return typeof id === "string" && id !== "" ? id : undefined;
    });
  }

  /** Deletes a machine or powers a host off. */
  stop(machine: MachineRef, call: Call): Promise<CallResult<undefined>> {
    const operation = BACKEND_FUNCTIONS[this.kind].stop;
    return this.#call(operation, call, async (backend, context) => void (await backend[operation](machine, context)));
  }

  /** False until the driver has been opened, as it has once a listing has succeeded. */
  get canRestart(): boolean {
    return typeof this.#backend?.restart === "function";
  }

  restart(machine: MachineRef, call: Call): Promise<CallResult<undefined>> {
    return this.#call("restart", call, async (backend, context) => void (await backend.restart?.(machine, context)));
  }

  resize(size: number, call: Call): Promise<CallResult<undefined>> {
    return this.#call("resize", call, async (backend, context) => void (await backend.resize(size, context)));
  }

  /** Starts no more calls, gives those in flight `graceMs` to finish, aborts the rest and closes the backend. */
  async close(graceMs: number): Promise<void> {
    this.#closing = true;
    this.#limiter.flush();
    const { clock } = this.options;
    await waitAtMost(clock, graceMs, Promise.allSettled(this.#inFlight.values()));
    for (const deadline of this.#inFlight.keys()) deadline.abort(new Error("the driver is being closed"));
    const closed = Promise.resolve(this.#opening).then((backend) => backend?.close?.());
    await waitAtMost(clock, graceMs, closed);
  }

  async #call<Value>(
    operation: string,
    { group, proceed }: Call,
    invoke: (backend: Backend, context: CallContext) => Promise<Value>,
  ): Promise<CallResult<Value>> {
    if (this.#closing) return { status: "skipped" };
    const { clock, owner, observe } = this.options;
    const release = await this.#limiter.acquire({ operation, group: group.id, isUrgent: operation === "list" });
    const startedAt = clock.now();
    const { timeoutMs } = this.config;
    const message = `${operation} did not finish within ${formatDuration(timeoutMs)}`;
    const deadline = startDeadline(clock, timeoutMs, { message });
    const { signal } = deadline;
    const run = async (): Promise<CallResult<Value>> => {
      if (this.#closing) return { status: "skipped" };
      const backend = this.#backend ?? (await this.#open(signal));
      if (this.#closing || !(await proceed()) || this.#closing || signal.aborted) return { status: "skipped" };
      return { status: "ok", value: await invoke(backend, { owner, group, signal }) };
    };
    // It settles on abort too, so that a driver which ignores its signal cannot keep its turn for ever.
    const call = untilAborted(run(), signal).catch((error: unknown): CallFailure =>
      signal.aborted
        ? { status: "failed", code: "timeout", message: messageOf(signal.reason) }
        : this.#failureOf(error),
    );
    this.#inFlight.set(deadline, call);
    const result = await call;
    deadline.end();
    this.#inFlight.delete(deadline);
    release(result.status === "ok");
    if (result.status !== "skipped") {
      const outcome = result.status === "ok" ? "ok" : (result.code ?? "error");
      observe?.({ driver: this.config.name, operation, outcome, seconds: (clock.now() - startedAt) / 1000 });
    }
    return result;
  }

  #failureOf(error: unknown): CallFailure {
    const code = driverCodeOf(error);
    const retryAfterMs = code === "unavailable" ? (error as { retryAfterMs?: unknown }).retryAfterMs : undefined;
    if (typeof retryAfterMs === "number" && retryAfterMs > 0) {
      this.#limiter.holdFor(Math.min(retryAfterMs, LONGEST_HOLD_MS));
    }
    return { status: "failed", code, message: this.#clean(messageOf(error)) };
  }

  #clean(text: string): string {
    return plainText(this.options.redactor.redact(text));
  }

  /** An attempt lasts as long as the call that began it, so that one which hangs is made again. */
  #open(signal: AbortSignal): Promise<Backend> {
    const forget = (): void => {
      if (!this.#backend && this.#opening === opening) this.#opening = undefined;
    };
    const open = async (): Promise<Backend> => {
      signal.addEventListener("abort", forget);
      const opened: unknown = await this.config.definition.open(this.config.options, await this.options.prepare());
      const backend = opened as Partial<Backend> | undefined;
      const missing = missingFunctions(this.kind, backend);
      if (missing.length === 0 && !signal.aborted) return (this.#backend = backend as Backend);
      await backend?.close?.();
      signal.throwIfAborted();
      throw new Error(`a ${this.kind} driver must provide ${missing.join(" and ")}`);
    };
    const opening: Promise<Backend> = (this.#opening ??= open().catch((error: unknown) => {
      forget();
      // Without its code: a refusal to open says nothing about the machine that the call was for.
      throw new Error(`cannot open driver ${this.config.name}: ${messageOf(error)}`);
    }));
    return opening;
  }
}
