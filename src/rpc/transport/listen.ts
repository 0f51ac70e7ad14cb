import { once } from "node:events";
import type { AddressInfo, Server, Socket } from "node:net";
import type { ListenAddress } from "../../config/types.js";
import { formatAddress } from "../../support/format-address.js";
import type { Logger } from "../../support/log.js";
import { messageOf } from "../../support/text.js";

const CAUSES: Readonly<Record<string, string>> = {
  EADDRINUSE: "the port is already in use",
  EADDRNOTAVAIL: "this machine has no such address",
  EACCES: "this user may not open that port",
  ENOTFOUND: "the host name does not resolve",
};

export interface Listener {
  readonly port: number;
  /** Frees the port at once, and resolves when the last connection has closed. */
  close(): Promise<void>;
  dropConnections(): void;
}

/** Binds the server to `server.address`, or rejects with the reason in an operator's words. */
export async function listen(server: Server, { host, port }: ListenAddress, log: Logger): Promise<Listener> {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.once("close", () => sockets.delete(socket));
  });
  try {
    await once(server.listen({ host, port }), "listening");
  } catch (error) {
    const cause = CAUSES[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error);
    throw new Error(`cannot listen on ${formatAddress({ host, port })} (server.address): ${cause}`, { cause: error });
  }
  server.on("error", (error) => log.error({ error: messageOf(error) }, "cannot accept a connection"));
  return {
    port: (server.address() as AddressInfo).port,
    close: () => new Promise((resolve) => server.close(() => resolve())),
    dropConnections: () => sockets.forEach((socket) => socket.destroy()),
  };
}
