const UNITS_MS = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 } as const;
const PART = /(\d+(?:\.\d+)?)(ms|h|m|s)/g;

/** A duration as Go and Kubernetes write it ("90s", "1h30m") in milliseconds, or undefined if the text is not one. */
export function parseDuration(text: string): number | undefined {
  if (text === "" || text.replace(PART, "") !== "") return undefined;
  let total = 0;
  for (const [, amount, unit] of text.matchAll(PART)) total += Number(amount) * UNITS_MS[unit as keyof typeof UNITS_MS];
  return Math.round(total);
}

/** The inverse of `parseDuration`. */
export function formatDuration(durationMs: number): string {
  let rest = Math.round(durationMs);
  let text = "";
  for (const [unit, size] of Object.entries(UNITS_MS)) {
    if (rest >= size) text += `${Math.floor(rest / size)}${unit}`;
    rest %= size;
  }
  return text || "0s";
}
