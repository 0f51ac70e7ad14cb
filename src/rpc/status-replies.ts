import { setImmediate } from "node:timers/promises";
import { GetResponse, Problems, WatchResponse } from "../generated/kubellows/v1/status.js";
import type { Status, StatusUpdate, UnscheduledStatus } from "../status/types.js";
import { asMessage } from "./as-message.js";
import { encode, nest } from "./wire.js";

// A millisecond or two of work. A slice ends with the first entry that reaches this many entries and verdicts.
const SLICE_ITEMS = 400;
const WATCH_UNSCHEDULED_FIELD = 3;

type Entries = readonly UnscheduledStatus[];

// Encoded messages that are joined read as one, with their lists joined too.
const forGet = inSlices((unscheduled) => encode(GetResponse, { groups: [], unscheduled: asMessage(unscheduled) }));
const forWatch = inSlices((problems) => encode(Problems, { problems: asMessage(problems) }));

export async function getReply({ unscheduled, ...rest }: Status): Promise<Buffer> {
  return Buffer.concat([encode(GetResponse, asMessage({ ...rest, unscheduled: [] })), await forGet(unscheduled)]);
}

export async function watchReply({ unscheduled, ...rest }: StatusUpdate): Promise<Buffer> {
  const head = encode(WatchResponse, asMessage(rest));
  return unscheduled
    ? Buffer.concat([head, nest(WATCH_UNSCHEDULED_FIELD, await forWatch(unscheduled.problems))])
    : head;
}

/** Thousands of workloads may wait, so other calls are let in between slices, and a list is encoded only once. */
function inSlices(encodeSlice: (slice: Entries) => Buffer): (entries: Entries) => Promise<Buffer> {
  const known = new WeakMap<Entries, Promise<Buffer>>();
  async function encodeAll(entries: Entries): Promise<Buffer> {
    const parts: Buffer[] = [];
    let [start, items] = [0, 0];
    for (const [at, { groups }] of entries.entries()) {
      items += 1 + groups.length;
      if (items < SLICE_ITEMS) continue;
      await setImmediate();
      parts.push(encodeSlice(entries.slice(start, at + 1)));
      [start, items] = [at + 1, 0];
    }
    return Buffer.concat([...parts, encodeSlice(entries.slice(start))]);
  }
  return (entries) => {
    const bytes = known.get(entries) ?? encodeAll(entries);
    known.set(entries, bytes);
    return bytes;
  };
}
