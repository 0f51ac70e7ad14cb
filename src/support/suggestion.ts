import { distance } from "fastest-levenshtein";

/** The candidate that `word` is most likely a slip for. Case, dashes and underscores do not count. */
export function closestTo(word: string, candidates: Iterable<string>): string | undefined {
  const simplify = (text: string): string => text.toLowerCase().replace(/[-_\s\p{Cf}]/gu, "");
  const typed = simplify(word.slice(0, 100));
  let best: { candidate: string; edits: number } | undefined;
  for (const candidate of candidates) {
    const meant = simplify(candidate);
    const edits = distance(typed, meant);
    const isSwap = edits === 2 && [...typed].sort().join() === [...meant].sort().join();
    const isPart = typed.length >= 3 && (meant.startsWith(typed) || meant.endsWith(typed));
    const isClose = edits <= Math.max(1, Math.floor(meant.length / 3)) || isSwap || isPart;
    if (isClose && (!best || edits < best.edits)) best = { candidate, edits };
  }
  return best?.candidate;
}

/** The end of a message about an unknown name: the likely one, or else the choices. */
export function suggestion(word: string, candidates: readonly string[]): string {
  const closest = closestTo(word, candidates);
  if (closest !== undefined) return `; did you mean ${closest}?`;
  return candidates.length === 0 ? "" : `; the choices are ${candidates.slice(0, 20).join(", ")}`;
}
