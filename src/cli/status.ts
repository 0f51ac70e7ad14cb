import type { StatusClient } from "../generated/kubellows/v1/status.js";
import type { GroupStatus, Status, StatusUpdate } from "../status/types.js";
import { outputFormat, type OutputFlags, type Views } from "./output/formats.js";
import { renderStatus } from "./output/render-status.js";
import type { ConnectionFlags } from "./status-connection.js";
import { ask, withStatusClient, type Terminal } from "./status-client.js";
import { wantsColour } from "./output/table.js";

const CLEAR_SCREEN = "\x1b[H\x1b[2J";

export interface StatusFlags extends ConnectionFlags, OutputFlags {
  readonly group?: string;
  readonly watch?: boolean;
}

/** Prints the status of a running kubellows: once, or on every change until the server or the user ends it. */
export async function status(flags: StatusFlags, terminal: Terminal = process): Promise<number> {
  const { group = "" } = flags;
  const print = printer(flags, terminal);
  return withStatusClient(flags, terminal, async (client) => {
    if (flags.watch) await watch(client, group, print);
    else print(await get(client, group));
  });
}

async function get(client: StatusClient, group: string): Promise<Status> {
  return (await ask(client.get.bind(client), { group })) as Status;
}

async function watch(client: StatusClient, group: string, print: (status: Status) => void): Promise<void> {
  // A watch can have no deadline, and would wait for ever on an address that never answers.
  await get(client, group);
  const groups = new Map<string, GroupStatus>();
  let unscheduled: Status["unscheduled"] = [];
  let abandoned: Status["abandoned"];
  for await (const update of client.watch({ group }) as AsyncIterable<StatusUpdate>) {
    for (const changed of update.groups) groups.set(changed.id, changed);
    for (const id of update.removedGroups) groups.delete(id);
    unscheduled = update.unscheduled?.problems ?? unscheduled;
    abandoned = update.abandoned ?? abandoned;
    print({ groups: [...groups.values()], unscheduled, abandoned });
  }
}

function printer({ group, watch, ...flags }: StatusFlags, { stdout, env }: Terminal): (status: Status) => void {
  // With a group named, the things that are listed are its members.
  const members = ({ groups }: Status): GroupStatus["members"] => groups.flatMap((each) => each.members);
  const views: Views<Status> = {
    table: (status, options) => renderStatus(status, { ...options, detailed: Boolean(group), now: Date.now() }),
    names: (status) =>
      group
        ? members(status).map(({ name }) => `groupmember/${name}`)
        : status.groups.map(({ id }) => `nodegroup/${id}`),
    rows: (status) => (group ? members(status) : status.groups),
  };
  const format = outputFormat(flags, views, { coloured: wantsColour(stdout, env), streamed: watch });
  const isTable = ["table", "wide", "custom-columns"].includes(format.name);
  const redraws = isTable && watch && stdout.isTTY && env.TERM !== "dumb";
  let last: string | undefined;
  return (status) => {
    const text = format.render(status);
    if (text === last) return;
    stdout.write((redraws ? CLEAR_SCREEN : isTable && last !== undefined ? "\n" : "") + text);
    last = text;
  };
}
