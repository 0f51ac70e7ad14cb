import type { Episode } from "../../state/group-record.js";

/** The episode as it now stands. One that has ended is remembered for `memoryMs`, and goes on if it comes back by then. */
export function nextEpisode(
  episode: Episode | undefined,
  isOn: boolean,
  now: number,
  memoryMs: number,
): Episode | undefined {
  if (episode?.endedAt !== undefined && now >= episode.endedAt + memoryMs) return isOn ? { since: now } : undefined;
  if (isOn) return episode && episode.endedAt === undefined ? episode : { since: episode?.since ?? now };
  return episode && episode.endedAt === undefined ? { since: episode.since, endedAt: now } : episode;
}

export function isOngoing(episode: Episode | undefined): boolean {
  return episode !== undefined && episode.endedAt === undefined;
}

export function forgottenAt(episode: Episode | undefined, memoryMs: number): number | undefined {
  return episode?.endedAt === undefined ? undefined : episode.endedAt + memoryMs;
}
