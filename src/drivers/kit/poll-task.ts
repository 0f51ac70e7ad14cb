import { backoffMs, sleep, systemClock, type Clock } from "../../support/clock.js";
import { messageOf } from "../../support/text.js";

const READ_ATTEMPTS = 5;
const FIRST_PAUSE_MS = 25;
const LONGEST_PAUSE_MS = 1000;

/**
 * Waits for something that a backend does in the background. `read` gives undefined while it runs, and then its
 * outcome, a failure too. A read that throws is repeated; after five in a row this throws with no driver code,
 * because the task may well succeed.
 */
export async function pollTask<Outcome>(
  subject: string,
  signal: AbortSignal,
  read: () => Promise<Outcome | undefined>,
  clock: Clock = systemClock,
): Promise<Outcome> {
  for (let polls = 1, misses = 0; ; polls++) {
    try {
      const outcome = await read();
      if (outcome !== undefined) return outcome;
      misses = 0;
    } catch (error) {
      signal.throwIfAborted();
      if (++misses === READ_ATTEMPTS)
        throw new Error(`lost sight of ${subject}: ${messageOf(error)}`, { cause: error });
    }
    await sleep(clock, backoffMs(polls, FIRST_PAUSE_MS, LONGEST_PAUSE_MS), signal);
  }
}
