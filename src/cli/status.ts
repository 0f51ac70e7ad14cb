import { Metadata, status as codes, type ServiceError } from "@grpc/grpc-js";
import { ConfigError } from "../config/config-error.js";
import type { StatusClient } from "../generated/kubellows/v1/status.js";
import type { GroupStatus, Status, StatusUpdate } from "../status/types.js";
import { messageOf, plainText } from "../support/text.js";
import { renderStatus } from "./output/render-status.js";
import { statusConnection, type ConnectionFlags } from "./status-connection.js";
import { wantsColour } from "./output/table.js";

const TIMEOUT_MS = 15_000;
const CLEAR_SCREEN = "\x1b[H\x1b[2J";

export interface StatusFlags extends ConnectionFlags {
  readonly group?: string;
  readonly watch?: boolean;
  /** `table` (the default) or `json`. */
  readonly output?: string;
}

export interface Terminal {
  readonly stdout: { readonly isTTY?: boolean; write(text: string): unknown };
  readonly stderr: { write(text: string): unknown };
  readonly env: NodeJS.ProcessEnv;
}

/** Prints the status of a running kubellows: once, or on every change until the server or the user ends it. */
export async function status(flags: StatusFlags, terminal: Terminal = process): Promise<number> {
  const { group = "", output = "table" } = flags;
  if (output !== "table" && output !== "json") throw new ConfigError(["--output must be table or json"]);
  const { client, address } = await statusConnection(flags);
  const print = printer(flags, terminal);
  try {
    if (flags.watch) await watch(client, group, print);
    else print(await get(client, group));
    return 0;
  } catch (error) {
    terminal.stderr.write(`kubellows: ${plainText(explain(error, address), 1000)}\n`);
    return 1;
  } finally {
    client.close();
  }
}

function get(client: StatusClient, group: string): Promise<Status> {
  return new Promise((resolve, reject) => {
    client.get({ group }, new Metadata(), { deadline: Date.now() + TIMEOUT_MS }, (error, response) =>
      error ? reject(error) : resolve(response as Status),
    );
  });
}

async function watch(client: StatusClient, group: string, print: (status: Status) => void): Promise<void> {
  // A watch can have no deadline, and would wait for ever on an address that never answers.
  await get(client, group);
  const groups = new Map<string, GroupStatus>();
  let unscheduled: Status["unscheduled"] = [];
  for await (const update of client.watch({ group }) as AsyncIterable<StatusUpdate>) {
    for (const changed of update.groups) groups.set(changed.id, changed);
    for (const id of update.removedGroups) groups.delete(id);
    unscheduled = update.unscheduled?.problems ?? unscheduled;
    print({ groups: [...groups.values()], unscheduled });
  }
}

function printer({ group, watch, output }: StatusFlags, { stdout, env }: Terminal): (status: Status) => void {
  if (output === "json") return (status) => stdout.write(`${safeJson(status, watch ? 0 : 2)}\n`);
  const options = { detailed: Boolean(group), coloured: wantsColour(stdout, env) };
  const redraws = watch && stdout.isTTY && env.TERM !== "dumb";
  let last: string | undefined;
  return (status) => {
    const text = renderStatus(status, { ...options, now: Date.now() });
    if (text === last) return;
    stdout.write((redraws ? CLEAR_SCREEN : last === undefined ? "" : "\n") + text);
    last = text;
  };
}

/** JSON leaves C1 controls and direction marks as they are, and terminals act on them. */
function safeJson(value: unknown, indent: number): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, undefined, indent).replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, escape);
}

function explain(error: unknown, address: string): string {
  const { code, details = messageOf(error) } = error as Partial<ServiceError>;
  if (code === codes.NOT_FOUND) return details;
  if (code === codes.UNIMPLEMENTED) return `the server at ${address} has no kubellows.v1.Status service`;
  if (code !== codes.UNAVAILABLE && code !== codes.DEADLINE_EXCEEDED) return `${address}: ${details}`;
  const cause = details.replace(/^No connection established\. Last error: (?:Error: )?|\.? Resolution note:.*$/gs, "");
  return (
    `cannot reach kubellows at ${address} (${cause}). ` +
    "Name its server.address with --address or --config, and pass --cacert, --cert and --key if it uses TLS."
  );
}
