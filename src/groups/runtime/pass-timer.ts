import { sleep, type Clock } from "../../support/clock.js";
import type { SerialQueue } from "../../support/serial-queue.js";

// An RPC takes a few turns of the event loop. With no gap it would wait for a pass as well as for the work before.
const GAP_BEFORE_PASS_MS = 5;

/** Runs a group's pass at the earliest time that it has been asked for, in turn with the group's requests. */
export class PassTimer {
  #next?: { readonly at: number; readonly cancel: () => void };
  #isQueued = false;

  constructor(
    private readonly clock: Clock,
    private readonly queue: SerialQueue,
    private readonly pass: () => Promise<void>,
  ) {}

  wakeAt(at: number): void {
    if (this.#isQueued || (this.#next && this.#next.at <= at)) return;
    this.cancel();
    this.#next = { at, cancel: this.clock.after(at - this.clock.now(), () => void this.#run()) };
  }

  cancel(): void {
    this.#next?.cancel();
    this.#next = undefined;
  }

  async #run(): Promise<void> {
    this.#next = undefined;
    this.#isQueued = true;
    await this.queue.idle();
    await sleep(this.clock, GAP_BEFORE_PASS_MS);
    await this.queue.run(() => {
      this.#isQueued = false;
      return this.pass();
    });
  }
}
