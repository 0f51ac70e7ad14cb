import { historyFormat, type StoredEntry, type StoredHistory } from "../../state/history/formats.js";
import type { Kept } from "../../state/history/archive.js";
import type { SizeSample } from "./types.js";

const MOST_ENTRIES = 1000;
const BURST_WINDOW_MS = 10 * 60_000;
const MOST_ALIKE = 50;
const MOST_SAMPLES = 480;
const SAMPLE_RESOLUTION_MS = 1000;

/** The entries of one kind since `startedAt`. */
interface Window {
  readonly startedAt: number;
  /** The window before it overflowed, so this one gives no entry of its own to anything. */
  readonly continuesBurst: boolean;
  count: number;
  rest?: StoredEntry;
}

/**
 * One group's entries and sizes, bounded. In ten minutes, fifty entries of one type and reason are kept whole, and the
 * rest are counted in one more, so that a burst of thousands does not push out what came before.
 */
export class Timeline implements Kept<StoredHistory> {
  readonly format = historyFormat;
  entries: StoredEntry[] = [];
  /** Replaced, never changed. */
  sizes: readonly SizeSample[] = [];
  readonly #windows = new Map<string, Window>();

  constructor(
    private readonly entriesChanged: () => void,
    readonly isObsolete: () => boolean,
  ) {}

  /** `make` is called only if the entry is kept. */
  add(
    { type, reason, step, size }: Pick<StoredEntry, "type" | "reason" | "step" | "size">,
    now: number,
    make: () => StoredEntry,
  ): void {
    const window = this.#windowOf(`${type} ${reason} ${step} ${size && size.to > size.from}`, now);
    window.count++;
    this.entriesChanged();
    const { rest } = window;
    if (rest) {
      rest.count = (rest.count ?? 1) + 1;
      rest.size &&= size && { from: rest.size.from, to: size.to };
      return;
    }
    const entry = make();
    if (window.continuesBurst || window.count > MOST_ALIKE) window.rest = entry;
    if (this.entries.push(entry) > MOST_ENTRIES) this.entries.shift();
  }

  /** Returns whether the size differs from the last. */
  sample(sample: SizeSample): boolean {
    const before = this.sizes;
    this.sizes = withSample(before, sample);
    return this.sizes !== before;
  }

  restore(stored: StoredHistory): void {
    this.entries = [...stored.entries, ...this.entries].slice(-MOST_ENTRIES);
    this.sizes = this.sizes.reduce(withSample, stored.sizes);
    this.entriesChanged();
  }

  content(): StoredHistory {
    return { entries: this.entries, sizes: [...this.sizes] };
  }

  #windowOf(kind: string, now: number): Window {
    const last = this.#windows.get(kind);
    if (last && now - last.startedAt < BURST_WINDOW_MS) return last;
    const continuesBurst = last !== undefined && last.count > MOST_ALIKE && now - last.startedAt < 2 * BURST_WINDOW_MS;
    const window = { startedAt: now, continuesBurst, count: 0 };
    this.#windows.set(kind, window);
    return window;
  }
}

function withSample(samples: readonly SizeSample[], sample: SizeSample): readonly SizeSample[] {
  const last = samples.at(-1);
  if (last?.target === sample.target && last.ready === sample.ready) return samples;
  if (last && sample.at - last.at < SAMPLE_RESOLUTION_MS) return samples.with(-1, { ...sample, at: last.at });
  return [...(samples.length < MOST_SAMPLES ? samples : thinned(samples)), sample];
}

/** Drops the sample that held for the shortest time, so that a burst costs detail and not the past. */
function thinned(samples: readonly SizeSample[]): SizeSample[] {
  const now = samples.at(-1)?.at ?? 0;
  // Measured against its age, or old samples would crowd out the recent ones for ever.
  const worth = samples.slice(0, -1).map(({ at }, index) => ((samples[index + 1]?.at ?? at) - at) / (now - at + 1));
  return samples.toSpliced(worth.indexOf(Math.min(...worth)), 1);
}
