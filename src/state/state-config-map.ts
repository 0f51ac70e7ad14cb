import { createHash, randomUUID } from "node:crypto";
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { ownerLabels, ownerOf } from "../cluster/api/ownership.js";
import { messageOf, plainText } from "../support/text.js";
import type { GroupRecord } from "./group-record.js";
import { damagedState, decodeDocument, encodeDocument, foreignState, type DocumentIdentity } from "./state-document.js";
import { StateTooLargeError } from "./store.js";

const DATA_KEY = "state.json.gz";
const WRITE_ANNOTATION = "kubellows.dev/write";
// The API server's limit on a ConfigMap's values, before base64.
const LARGEST_DATA_BYTES = 2 ** 20;
const LARGEST_DOCUMENT_BYTES = 2 ** 27;

type Strings = Readonly<Record<string, string>>;

export interface ConfigMap {
  readonly metadata: {
    readonly name: string;
    readonly resourceVersion?: string;
    readonly labels?: Strings;
    readonly annotations?: Strings;
  };
  readonly binaryData?: Strings;
}

/** Neither part can hold a dot, so cluster `a-b` with group `c` and cluster `a` with group `b-c` get different names. */
export function configMapNameOf({ owner, group }: DocumentIdentity): string {
  return `kubellows-${owner}.${group}`;
}

export function blankConfigMap(identity: DocumentIdentity): ConfigMap {
  return { metadata: { name: configMapNameOf(identity), labels: ownerLabels(identity.owner, identity.group) } };
}

/** The record as a value of `binaryData`. */
export async function packRecord(identity: DocumentIdentity, record: GroupRecord | undefined): Promise<string> {
  const packed = await promisify(gzip)(encodeDocument(identity, record));
  if (packed.length > LARGEST_DATA_BYTES) {
    throw new StateTooLargeError(
      `the state takes ${Math.ceil(packed.length / 1024)} KiB compressed, and a ConfigMap holds ` +
        `${LARGEST_DATA_BYTES / 1024} KiB. Split the group, or keep state in a directory.`,
    );
  }
  return packed.toString("base64");
}

/** Throws an `UnusableStateError` that starts with `place`. */
export async function unpackRecord(
  configMap: ConfigMap,
  identity: DocumentIdentity,
  place: string,
): Promise<GroupRecord | undefined> {
  const owner = ownerOf(configMap.metadata);
  if (owner !== identity.owner) {
    const other = owner === undefined ? "someone else (it has no owner label)" : `the cluster "${plainText(owner)}"`;
    throw foreignState(place, other, identity.owner);
  }
  const packed = packedIn(configMap);
  if (packed === "") throw damagedState(place, `its ${DATA_KEY} is missing or empty`);
  const document = await promisify(gunzip)(Buffer.from(packed, "base64"), {
    maxOutputLength: LARGEST_DOCUMENT_BYTES,
  }).catch((error: unknown) => {
    throw damagedState(place, `its ${DATA_KEY} cannot be unpacked: ${messageOf(error)}`);
  });
  return decodeDocument(document.toString(), identity, place);
}

/** From 0 to 1. */
export function fullnessOf(configMap: ConfigMap): number {
  return Buffer.byteLength(packedIn(configMap), "base64") / LARGEST_DATA_BYTES;
}

export function packedIn(configMap: ConfigMap): string {
  return configMap.binaryData?.[DATA_KEY] ?? "";
}

/**
 * The next version of `base`, keeping whatever others have added to it. Each write is marked afresh, because the API
 * server skips one that changes nothing, and then an earlier, delayed write could still land.
 */
export function nextVersionOf(base: ConfigMap, packed: string): ConfigMap {
  return {
    ...base,
    metadata: { ...base.metadata, annotations: { ...base.metadata.annotations, [WRITE_ANNOTATION]: randomUUID() } },
    binaryData: { ...base.binaryData, [DATA_KEY]: packed },
  };
}

/** Tells one write from every other. An edit by hand keeps the mark, so the owner and the data count too. */
export function fingerprintOf(configMap: ConfigMap): string {
  const { metadata } = configMap;
  return createHash("sha256")
    .update(`${metadata.annotations?.[WRITE_ANNOTATION]}/${ownerOf(metadata)}/${packedIn(configMap)}`)
    .digest("base64");
}
