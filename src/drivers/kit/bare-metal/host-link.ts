import { backoffMs, sleep, type Clock } from "../../../support/clock.js";
import { startDeadline } from "../../../support/deadline.js";
import { formatDuration } from "../../../support/duration.js";
import { DriverError } from "../../driver-error.js";
import { Turns } from "../turns.js";
import { LoginRefused, type PowerSwitch } from "./power-switch.js";

const STRAY_REFUSAL_PAUSE_MS = 10_000;
const FIRST_LOGIN_PAUSE_MS = 5 * 60_000;
const LONGEST_LOGIN_PAUSE_MS = 60 * 60_000;

type Call<T> = (powerSwitch: PowerSwitch, signal: AbortSignal) => Promise<T>;

/** Guards one switch: one call at a time, each with a time limit, and none for a while after a refused login. */
export class HostLink {
  readonly #turns = new Turns();
  #switch?: PowerSwitch;
  #hasLoggedIn = false;
  #lastCallAt = -Infinity;
  #lastCommandAt = -Infinity;
  #refusal?: { readonly error: Error; readonly count: number; readonly until: number };

  constructor(
    private readonly connect: () => PowerSwitch,
    private readonly timeoutMs: number,
    private readonly clock: Clock,
  ) {}

  get powerSwitch(): PowerSwitch {
    return (this.#switch ??= this.connect());
  }

  use<T>(signal: AbortSignal, call: Call<T>, purpose: "read" | "command" = "read"): Promise<T> {
    return this.#turns.take("", signal, async () => {
      if (this.#refusal && this.clock.now() < this.#refusal.until) throw this.#refusal.error;
      // Readings do not wait for each other, or a host that is being watched would hold up every listing.
      const since = purpose === "command" ? this.#lastCallAt : this.#lastCommandAt;
      const waitMs = since + (this.powerSwitch.paceMs ?? 0) - this.clock.now();
      if (waitMs > 0) await sleep(this.clock, waitMs, signal);
      signal.throwIfAborted();
      const message = `no answer within ${formatDuration(this.timeoutMs)} (hostTimeout)`;
      const limit = startDeadline(this.clock, this.timeoutMs, { signal, message });
      try {
        const result = await call(this.powerSwitch, limit.signal);
        this.#refusal = undefined;
        this.#hasLoggedIn = true;
        return result;
      } catch (error) {
        throw error instanceof LoginRefused ? this.#pauseAfter(error) : error;
      } finally {
        limit.end();
        this.#lastCallAt = this.clock.now();
        if (purpose === "command") this.#lastCommandAt = this.#lastCallAt;
      }
    });
  }

  /** A busy BMC refuses a good login now and then. One more try is too few to lock the account. */
  #pauseAfter(refused: LoginRefused): Error {
    const isStray = this.#hasLoggedIn && !this.#refusal;
    const count = isStray ? 0 : (this.#refusal?.count ?? 0) + 1;
    const pauseMs = isStray ? STRAY_REFUSAL_PAUSE_MS : backoffMs(count, FIRST_LOGIN_PAUSE_MS, LONGEST_LOGIN_PAUSE_MS);
    const error = isStray ? new DriverError("unavailable", refused.message, { cause: refused }) : refused;
    this.#refusal = { error, count, until: this.clock.now() + pauseMs };
    return error;
  }

  /** A failure is of no use to anyone: a session that was not ended expires. */
  async close(): Promise<void> {
    if (!this.#switch?.close) return;
    await this.use(new AbortController().signal, async (open, signal) => open.close?.(signal)).catch(() => {});
  }
}
