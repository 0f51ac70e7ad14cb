import { createHash } from "node:crypto";
import { z } from "zod";
import { plainText } from "../support/text.js";
import { groupRecordSchema } from "./group-record-schema.js";
import type { GroupRecord } from "./group-record.js";
import { UnusableStateError } from "./store.js";

// Raise it with any change that an older release would misread or drop, and keep reading every earlier one.
const FORMAT_VERSION = 2;

export interface DocumentIdentity {
  readonly owner: string;
  readonly group: string;
}

const versionSchema = z.object({ version: z.int().min(1) });
const documentSchema = z.object({
  owner: z.string(),
  group: z.string(),
  sha256: z.string(),
  record: z.looseObject({}).nullable(),
});

/** The text that either store keeps for one group. With no record, it says that nothing has been saved yet. */
export function encodeDocument({ owner, group }: DocumentIdentity, record: GroupRecord | undefined): string {
  const body = JSON.stringify(record ?? null);
  const header = JSON.stringify({ version: versionFor(record), owner, group, sha256: sha256Of(body) });
  // Spliced, so that a large record is serialized only once.
  return `${header.slice(0, -1)},"record":${body}}\n`;
}

/** Throws an `UnusableStateError` that starts with `place`, the file or ConfigMap that the text came from. */
export function decodeDocument(text: string, expected: DocumentIdentity, place: string): GroupRecord | undefined {
  const check = <T>(schema: z.ZodType<T>, value: unknown): T => {
    const result = schema.safeParse(value);
    if (result.success) return result.data;
    const faults = result.error.issues
      .slice(0, 3)
      .map((issue) => `${z.core.toDotPath(issue.path) || "the document"}: ${issue.message}`);
    throw damagedState(place, plainText(faults.join("; ")));
  };

  const json = parseJson(text, place);
  const { version } = check(versionSchema, json);
  if (version > FORMAT_VERSION) {
    throw new UnusableStateError(
      `${place} was written by a newer version of kubellows (format ${version}; this one reads up to ` +
        `${FORMAT_VERSION}) and was left untouched. Run the newer version.`,
    );
  }
  const { owner, group, sha256, record } = check(documentSchema, json);
  if (owner !== expected.owner) throw foreignState(place, `the cluster "${plainText(owner, 80)}"`, expected.owner);
  if (group !== expected.group) throw damagedState(place, `it holds the group "${plainText(group, 80)}"`);
  const checked = record === null ? undefined : check(groupRecordSchema, record);
  if (sha256Of(JSON.stringify(record)) !== sha256) throw damagedState(place, "its checksum does not match");
  return checked;
}

/** Format 1 unless its readers would drop something that matters, so that a roll-back seldom needs any step. */
function versionFor(record: GroupRecord | undefined): number {
  if (!record) return 1;
  const hasAddresses = [record.members, record.tombstones].some((all) => all.some(({ address }) => address));
  return hasAddresses || record.retirements?.length || record.rollout?.halted ? FORMAT_VERSION : 1;
}

export function damagedState(place: string, fault: string): UnusableStateError {
  return new UnusableStateError(
    `${place} is damaged (${fault}) and was left untouched. Restore it, or remove it to have the group's machines ` +
      "adopted afresh.",
  );
}

export function foreignState(place: string, owner: string, clusterName: string): UnusableStateError {
  return new UnusableStateError(
    `${place} belongs to ${owner}, not to the cluster "${clusterName}", and was left untouched. Check clusterName, ` +
      "or keep this installation's state somewhere else.",
  );
}

function parseJson(text: string, place: string): unknown {
  // Also drops the byte order mark that some editors add.
  const trimmed = text.trim();
  if (trimmed === "") throw damagedState(place, "it is empty");
  try {
    return JSON.parse(trimmed);
  } catch {
    throw damagedState(place, "it is not valid JSON");
  }
}

function sha256Of(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}
