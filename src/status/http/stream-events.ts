import type { ServerResponse } from "node:http";
import { followStatus } from "../follow-status.js";
import type { History } from "../history/history.js";
import type { StatusModel } from "../model.js";
import { pageGroup } from "./page-feed.js";

const HEARTBEAT_MS = 15_000;

/** Sends the groups as server-sent events: `state` once, then `change`. */
export function streamEvents(model: StatusModel, history: History, response: ServerResponse): void {
  let event = "state";
  followStatus(model, {
    stream: response,
    encode(update) {
      const groups = update.groups.map((group) => pageGroup(group, history));
      const data = { ...update, groups, now: model.clock.wallTime() };
      const text = `event: ${event}\ndata: ${JSON.stringify(data)}\n\n`;
      event = "change";
      return text;
    },
    stopped: () => response.end(),
  });

  // Lets a reader tell a quiet cluster from a dead connection, and keeps proxies from closing an idle one.
  const beat = (): void => {
    if (!response.writableEnded && response.writableLength === 0) response.write("event: alive\ndata: {}\n\n");
    cancelBeat = model.clock.after(HEARTBEAT_MS, beat);
  };
  let cancelBeat = model.clock.after(HEARTBEAT_MS, beat);
  response.once("close", () => cancelBeat());
}
