import type { GroupConfig } from "../../config/types.js";
import { cached } from "../../support/cached.js";

// A stamp is `VERSION:HASH`, or `VERSION:HASH:LABEL` where the user has set a `revision`.
const STAMP = /^(\d+):([^:]*)(?::(.*))?$/s;

export function stampOf({ revision, revisionLabel }: GroupConfig): string {
  return revisionLabel === undefined ? `2:${revision}` : `2:${revision}:${revisionLabel}`;
}

export function legacyStampOf(hash: string): string {
  return `1:${hash}`;
}

// A pass asks several times for each member, and members share a few stamps.
const verdictsUnder = cached<GroupConfig, Map<string, boolean>>(() => new Map());

/** A stamp that is missing or cannot be read outdates nothing, since being outdated costs a machine. */
export function isOutdated(stamp: string | undefined, config: GroupConfig): boolean {
  if (stamp === undefined) return false;
  const verdicts = verdictsUnder(config);
  let verdict = verdicts.get(stamp);
  if (verdict === undefined) verdicts.set(stamp, (verdict = differs(stamp, config)));
  return verdict;
}

function differs(stamp: string, config: GroupConfig): boolean {
  const [, version, hash, label] = STAMP.exec(stamp) ?? [];
  if (version === "1") return hash !== config.legacyRevision;
  if (version !== "2") return false;
  return config.revisionLabel === undefined ? hash !== config.revision : label !== config.revisionLabel;
}
