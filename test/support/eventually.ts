import { setTimeout } from "node:timers/promises";

/** Repeats the check until it stops throwing and returns its result. Past the deadline it throws the last error. */
export async function eventually<T>(check: () => T | Promise<T>, { timeoutMs = 30_000, intervalMs = 50 } = {}) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await setTimeout(intervalMs);
    }
  }
}
