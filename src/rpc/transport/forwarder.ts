import { connect, createServer, type Socket } from "node:net";
import type { ListenAddress } from "../../config/types.js";
import type { Logger } from "../../support/log.js";
import { messageOf, plainText } from "../../support/text.js";
import { listen } from "./listen.js";

const CONNECT_TIMEOUT_MS = 5000;
// It also ends the loop that forms while two standbys each take the other for the leader.
const MOST_CONNECTIONS = 256;
const SOCKET_OPTIONS = { noDelay: true, allowHalfOpen: true, keepAlive: true, keepAliveInitialDelay: 30_000 };
const HOST_AND_PORT = /^(?:\[(.+)\]|([^:]+)):(\d+)$/;

export interface ForwarderOptions {
  readonly address: ListenAddress;
  /** The leader's `host:port`, or undefined while there is none. */
  readonly target: () => string | undefined;
  readonly log: Logger;
}

export interface Forwarder {
  readonly port: number;
  /** Drops the connections to any former target, so that their clients connect again. */
  retarget(): void;
  /** Frees the port and drops every connection. */
  stop(): Promise<void>;
}

/** A standby's listener. It passes bytes to the leader untouched, so TLS runs from the client to the leader. */
export async function startForwarder({ address, target, log }: ForwarderOptions): Promise<Forwarder> {
  const links = new Set<{ readonly leader: string; drop(): void }>();

  function forward(client: Socket, leader: string): void {
    const upstream = dial(leader);
    const link = {
      leader,
      drop(): void {
        links.delete(link);
        client.destroy();
        upstream.destroy();
      },
    };
    links.add(link);
    upstream.on("error", (error) => {
      warn(leader, error);
      link.drop();
    });
    client.once("close", () => link.drop());
    upstream.pipe(client);
    client.pipe(upstream);
    // Once the leader has said all, nothing is left to wait for.
    client.once("finish", () => link.drop());
  }

  function warn(leader: string, error: unknown): void {
    log.warn({ leader: plainText(leader), error: messageOf(error) }, "cannot pass a connection on to the leader");
  }

  const server = createServer(SOCKET_OPTIONS, (client) => {
    client.on("error", () => client.destroy());
    const leader = target();
    if (leader === undefined) return void client.destroy();
    try {
      forward(client, leader);
    } catch (error) {
      warn(leader, error);
      client.destroy();
    }
  });
  server.maxConnections = MOST_CONNECTIONS;
  const listener = await listen(server, address, log);

  return {
    port: listener.port,
    retarget() {
      const leader = target();
      for (const link of links) if (link.leader !== leader) link.drop();
    },
    stop() {
      const closed = listener.close();
      for (const link of links) link.drop();
      return closed;
    },
  };
}

function dial(address: string): Socket {
  const [, ipv6, name, port] = HOST_AND_PORT.exec(address) ?? [];
  if (port === undefined) throw new Error("its address is not host:port");
  const socket = connect({ ...SOCKET_OPTIONS, host: ipv6 ?? name, port: Number(port), timeout: CONNECT_TIMEOUT_MS });
  socket.once("timeout", () => socket.destroy(new Error("it did not answer")));
  socket.once("connect", () => socket.setTimeout(0));
  return socket;
}
