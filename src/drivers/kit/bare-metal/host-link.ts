import { backoffMs, type Clock } from "../../../support/clock.js";
import { startDeadline } from "../../../support/deadline.js";
import { formatDuration } from "../../../support/duration.js";
import { Turns } from "../turns.js";
import { LoginRefused, type PowerSwitch } from "./power-switch.js";

const FIRST_LOGIN_PAUSE_MS = 5 * 60_000;
const LONGEST_LOGIN_PAUSE_MS = 60 * 60_000;

/** Guards one switch: one call at a time, each with a time limit, and none for a while after a refused login. */
export class HostLink {
  readonly #turns = new Turns();
  #switch?: PowerSwitch;
  #refusal?: { readonly error: LoginRefused; readonly count: number; readonly until: number };

  constructor(
    private readonly connect: () => PowerSwitch,
    private readonly timeoutMs: number,
    private readonly clock: Clock,
  ) {}

  get powerSwitch(): PowerSwitch {
    return (this.#switch ??= this.connect());
  }

  use<T>(signal: AbortSignal, call: (powerSwitch: PowerSwitch, signal: AbortSignal) => Promise<T>): Promise<T> {
    return this.#turns.take("", signal, async () => {
      if (this.#refusal && this.clock.now() < this.#refusal.until) throw this.#refusal.error;
      signal.throwIfAborted();
      const message = `no answer within ${formatDuration(this.timeoutMs)} (hostTimeout)`;
      const limit = startDeadline(this.clock, this.timeoutMs, { signal, message });
      try {
        const result = await call(this.powerSwitch, limit.signal);
        this.#refusal = undefined;
        return result;
      } catch (error) {
        if (error instanceof LoginRefused) {
          const count = (this.#refusal?.count ?? 0) + 1;
          const until = this.clock.now() + backoffMs(count, FIRST_LOGIN_PAUSE_MS, LONGEST_LOGIN_PAUSE_MS);
          this.#refusal = { error, count, until };
        }
        throw error;
      } finally {
        limit.end();
      }
    });
  }

  /** A failure is of no use to anyone: a session that was not ended expires. */
  async close(): Promise<void> {
    if (!this.#switch?.close) return;
    await this.use(new AbortController().signal, async (open, signal) => open.close?.(signal)).catch(() => {});
  }
}
