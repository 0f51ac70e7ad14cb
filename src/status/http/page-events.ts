import type { ServerResponse } from "node:http";
import { followStatus } from "../follow-status.js";
import type { History } from "../history/history.js";
import type { StatusModel } from "../model.js";
import type { GroupStatus } from "../types.js";
import type { PageUpdate } from "./page-types.js";
import type { PageGroup } from "./page-types.js";
import { memberState } from "../wording.js";

const HEARTBEAT_MS = 15_000;

/** Feeds the page as server-sent events: `state` once, then `change`. */
export function streamPageEvents(model: StatusModel, history: History, response: ServerResponse): void {
  let event = "state";
  followStatus(model, {
    stream: response,
    encode(update) {
      const groups = update.groups.map((group) => pageGroup(history, group));
      const data: PageUpdate = { ...update, groups, now: model.clock.wallTime() };
      const text = `event: ${event}\ndata: ${JSON.stringify(data)}\n\n`;
      event = "change";
      return text;
    },
    stopped: () => response.end(),
  });

  // Lets the page tell a quiet cluster from a dead connection, and keeps proxies from closing an idle one.
  const beat = (): void => {
    if (!response.writableEnded && response.writableLength === 0) response.write("event: alive\ndata: {}\n\n");
    cancelBeat = model.clock.after(HEARTBEAT_MS, beat);
  };
  let cancelBeat = model.clock.after(HEARTBEAT_MS, beat);
  response.once("close", () => cancelBeat());
}

function pageGroup(history: History, { members, ...summary }: GroupStatus): PageGroup {
  const tiles = members.map((member) => ({ name: member.name, state: memberState(member) }));
  return { ...summary, tiles, history: history.sizes(summary.id) };
}
