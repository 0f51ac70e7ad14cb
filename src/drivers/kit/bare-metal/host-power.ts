import { backoffMs, sleep, type Clock } from "../../../support/clock.js";
import { formatDuration } from "../../../support/duration.js";
import { messageOf } from "../../../support/text.js";
import type { DriverLog } from "../../contract.js";
import { driverCodeOf, DriverError } from "../../driver-error.js";
import { Turns } from "../turns.js";
import type { HostLink } from "./host-link.js";
import type { PoolOptions } from "./pool-schemas.js";
import {
  HostBusy,
  isRefusal,
  LoginRefused,
  type PowerCommand,
  type PowerReading,
  type PowerState,
  type PowerSwitch,
} from "./power-switch.js";

const FIRST_POLL_MS = 200;
const LONGEST_POLL_MS = 3000;
// A retry carries on a shutdown that began before, or a short call timeout would mean that none is ever forced.
const RESUMABLE_FOR_MS = 15 * 60_000;

/** A command that may have gone out, and whose effect has not been seen. */
interface Pending {
  readonly command: PowerCommand;
  dueAt: number;
  /** What was thrown when it was sent. */
  trouble?: string;
  /** The host said that it was busy, so the command is to be sent again. */
  busy?: boolean;
  /** What the host itself has reported since. */
  seen?: PowerState;
}

const GOALS = { "power-on": "running", "shut-down": "stopped", "force-off": "stopped" } as const;

/** Brings one host to a power state, over a link whose readings may lag behind its commands. */
export class HostPower {
  readonly #changes = new Turns();
  #pending?: Pending;

  constructor(
    readonly name: string,
    readonly link: HostLink,
    private readonly options: PoolOptions,
    private readonly clock: Clock,
    private readonly log: DriverLog,
  ) {}

  /** A host that was told to change is `starting` or `stopping` until it has, or until that is overdue. */
  read(signal: AbortSignal): Promise<PowerReading> {
    return this.link.use(signal, async (powerSwitch, limit) => {
      const reading = await powerSwitch.read(limit);
      if (this.#pending && reading.state === GOALS[this.#pending.command]) this.#pending = undefined;
      if (this.#pending) this.#pending.seen = reading.state;
      if (!this.#pending || this.clock.now() >= this.#pending.dueAt) return reading;
      return { ...reading, state: this.#pending.command === "power-on" ? "starting" : "stopping" };
    });
  }

  powerOn(signal: AbortSignal): Promise<void> {
    return this.#change(signal, async () => {
      // A host that is going down would ignore the command, and then be off.
      const state = await this.#outwait("stopping", await this.#firstLook(signal), signal);
      if (state === "stopping") throw new DriverError("unavailable", "it is still powering off");
      if (state === "running") return void (this.#pending = undefined);
      if (state === "stopped") await this.#switchTo("power-on", signal);
      if (await this.#reaches("running", signal)) return;
      throw this.#overdue(`not on ${formatDuration(this.options.powerLag)} after the power-on (powerLag)`);
    });
  }

  /** Sends nothing after the host was seen off or the signal was aborted, because it may have been picked again. */
  powerOff(signal: AbortSignal): Promise<void> {
    return this.#change(signal, async () => {
      // A power-on that has not shown yet would land after an early "it is off already".
      const state = await this.#outwait("starting", await this.#firstLook(signal), signal);
      if (state === "stopped") return;
      const earlier = this.#pending;
      const resumes = earlier && earlier.command !== "power-on" && this.clock.now() < earlier.dueAt + RESUMABLE_FOR_MS;
      if (!resumes && state !== "stopping") await this.#askToShutDown(signal);
      else if (!resumes) this.#expect("shut-down");
      else await this.#repeatIfBusy(signal);
      if (await this.#reaches("stopped", signal)) return;

      const stillOn = `still on ${formatDuration(this.options.shutdownTimeout)} after the shutdown (shutdownTimeout)`;
      if (this.link.powerSwitch.cannotForce) {
        const error = this.#overdue(stillOn);
        this.#pending = undefined;
        throw error;
      }
      this.log.warn({ host: this.name }, `${stillOn}, so it is forced off`);
      await this.#switchTo("force-off", signal);
      if (!this.#pending || (await this.#reaches("stopped", signal))) return;
      throw this.#overdue(`still on ${formatDuration(this.options.powerLag)} after it was forced off (powerLag)`);
    });
  }

  #change(signal: AbortSignal, run: () => Promise<void>): Promise<void> {
    return this.#changes.take("", signal, async () => {
      try {
        await run();
      } catch (cause) {
        signal.throwIfAborted();
        const message = `${this.name}: ${messageOf(cause)}`;
        // While a command may yet take effect, nothing is certain.
        const code = this.#pending ? undefined : driverCodeOf(cause);
        throw code ? new DriverError(code, message, { cause }) : new Error(message, { cause });
      }
    });
  }

  async #firstLook(signal: AbortSignal): Promise<PowerState> {
    try {
      return (await this.read(signal)).state;
    } catch (cause) {
      throw new DriverError(driverCodeOf(cause) ?? "unavailable", messageOf(cause), { cause });
    }
  }

  async #outwait(passing: "starting" | "stopping", state: PowerState, signal: AbortSignal): Promise<PowerState> {
    if (state !== passing) return state;
    const deadline = Math.max(this.#pending?.dueAt ?? 0, this.clock.now() + this.options.powerLag);
    return this.#poll(
      (current) => current !== passing,
      () => deadline,
      signal,
    );
  }

  async #reaches(goal: PowerState, signal: AbortSignal): Promise<boolean> {
    const awaited = this.#pending;
    // A listing may be the one to see it, and then the command is pending no more.
    const isReached = (state: PowerState): boolean => state === goal || (awaited !== undefined && !this.#pending);
    let deadline = awaited?.dueAt ?? this.clock.now() + this.options.powerLag;
    const between = async (): Promise<void> => {
      if (goal === "running" && this.link.powerSwitch.repeatsPowerOn) return this.#send("power-on", signal);
      await this.#repeatIfBusy(signal);
      deadline = this.#pending?.dueAt ?? deadline;
    };
    return isReached(await this.#poll(isReached, () => deadline, signal, between));
  }

  /** Only while the host has not moved. A command's time starts afresh once it is taken. */
  async #repeatIfBusy(signal: AbortSignal): Promise<void> {
    const refused = this.#pending;
    if (!refused?.busy || refused.seen !== (refused.command === "power-on" ? "stopped" : "running")) return;
    await this.#send(refused.command, signal).catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
      Object.assign(refused, { busy: false, trouble: messageOf(error) });
    });
    if (this.#pending?.busy) this.#pending.dueAt = refused.dueAt;
  }

  /** Rides out failed readings, since a BMC is often busy while its host switches. The last one has to succeed. */
  async #poll(
    isDone: (state: PowerState) => boolean,
    deadline: () => number,
    signal: AbortSignal,
    between?: () => Promise<void>,
  ): Promise<PowerState> {
    for (let round = 1; ; round++) {
      const pauseMs = Math.max(backoffMs(round, FIRST_POLL_MS, LONGEST_POLL_MS), this.link.powerSwitch.paceMs ?? 0);
      const waitMs = Math.min(pauseMs, deadline() - this.clock.now());
      if (waitMs > 0) await sleep(this.clock, waitMs, signal);
      const isLast = this.clock.now() >= deadline();
      try {
        const { state } = await this.read(signal);
        if (isLast || isDone(state)) return state;
        await between?.();
      } catch (error) {
        if (isLast || signal.aborted || error instanceof LoginRefused) throw error;
      }
    }
  }

  /** Some BMCs refuse a graceful shutdown, for one while the firmware starts. Such a host is forced off in the end. */
  async #askToShutDown(signal: AbortSignal): Promise<void> {
    try {
      await this.#send("shut-down", signal);
    } catch (error) {
      if (!isRefusal(error) || this.link.powerSwitch.cannotForce) throw error;
      this.log.warn({ host: this.name, error: messageOf(error) }, "the graceful shutdown was refused");
      this.#expect("shut-down");
    }
  }

  /** Some BMCs refuse to enter the state that they are in, which the reading before may not have shown yet. */
  async #switchTo(command: "power-on" | "force-off", signal: AbortSignal): Promise<void> {
    try {
      await this.#send(command, signal);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      const { state } = await this.read(signal);
      const isThere = command === "power-on" ? state === "running" || state === "starting" : state === "stopped";
      if (!isThere) throw error;
    }
  }

  /** A command of unknown outcome counts as sent, and the readings that follow decide. */
  #send(command: PowerCommand, signal: AbortSignal): Promise<void> {
    const before = this.#pending;
    const send = async (powerSwitch: PowerSwitch, limit: AbortSignal): Promise<void> => {
      // A listing had its turn in between, and saw the host get there.
      if (before && !this.#pending && GOALS[before.command] === GOALS[command]) return;
      const pending = this.#expect(command);
      try {
        await powerSwitch.send(command, limit);
      } catch (error) {
        if (error instanceof HostBusy) return void Object.assign(pending, { busy: true, trouble: error.message });
        if (driverCodeOf(error)) this.#pending = before;
        if (driverCodeOf(error) || signal.aborted) throw error;
        pending.trouble = messageOf(error);
        this.log.warn(
          { host: this.name, command, error: pending.trouble },
          "the command may not have been carried out",
        );
      }
    };
    return this.link.use(signal, send, "command");
  }

  #expect(command: PowerCommand): Pending {
    const { shutdownTimeout, powerLag } = this.options;
    const dueAt = this.clock.now() + (command === "shut-down" ? shutdownTimeout : powerLag);
    return (this.#pending = { command, dueAt });
  }

  #overdue(message: string): Error {
    const trouble = this.#pending?.trouble;
    return new Error(trouble === undefined ? message : `${message}: ${trouble}`);
  }
}
