import type { SizeSample } from "./types.js";

const MOST_SAMPLES = 240;
const RESOLUTION_MS = 1000;

/** The history with the sample added, or the same history if the size has not changed. The oldest samples drop out. */
export function withSample(history: readonly SizeSample[], sample: SizeSample): readonly SizeSample[] {
  const last = history.at(-1);
  if (last?.target === sample.target && last.ready === sample.ready) return history;
  if (last && sample.at - last.at < RESOLUTION_MS) return history.with(-1, { ...sample, at: last.at });
  return [...history.slice(1 - MOST_SAMPLES), sample];
}
