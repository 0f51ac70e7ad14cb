import { constants } from "node:crypto";
import type { Server } from "node:net";
import { createServer, type SecureContextOptions, type TLSSocket } from "node:tls";
import type { ServerConfig } from "../../config/types.js";
import type { Clock } from "../../support/clock.js";
import type { Logger } from "../../support/log.js";
import { plainText } from "../../support/text.js";
import type { CertificateSet } from "./certificate-set.js";
import { clientNames } from "../client-names.js";
import type { Certificates } from "./follow-certificates.js";

const CHECK_INTERVAL_MS = 1000;
const HANDSHAKE_TIMEOUT_MS = 10_000;
const REFUSAL_LOG_INTERVAL_MS = 60_000;
const MOST_LOGGED_REFUSALS = 20;

export interface TlsGateOptions {
  readonly certificates: Certificates;
  readonly config: () => ServerConfig;
  readonly clock: Clock;
  readonly log: Logger;
  /** Given each connection whose client has proved a permitted name. */
  readonly admit: (socket: TLSSocket) => void;
}

export interface TlsGate {
  /** Not listening yet. */
  readonly listener: Server;
  /** Starts to follow the allow-list. Returns a function that ends it. */
  follow(): () => void;
}

/** Mutual TLS in front of the gRPC server. A client is judged once a connection, so no service can be left uncovered. */
export function openTlsGate({ certificates, config, clock, log, admit }: TlsGateOptions): TlsGate {
  let current = certificates.current();
  const admitted = new Map<TLSSocket, readonly string[]>();
  const logRefusal = refusalLogger(clock, log);

  const listener = createServer({
    ...contextOptions(current),
    requestCert: true,
    rejectUnauthorized: true,
    ALPNProtocols: ["h2"],
    handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
  });
  // Ahead of the server's own listener, which starts the handshake.
  listener.prependListener("connection", () => {
    if (current === certificates.current()) return;
    current = certificates.current();
    listener.setSecureContext(contextOptions(current));
  });
  listener.on("tlsClientError", (error: NodeJS.ErrnoException, socket) => {
    const reason = String(socket.authorizationError ?? error.code ?? error.message);
    // A TCP probe connects and hangs up.
    if (reason !== "ECONNRESET") logRefusal(socket, reason);
    socket.destroy();
  });
  listener.on("secureConnection", (socket) => {
    socket.on("error", () => socket.destroy());
    const names = clientNames(socket.getPeerCertificate());
    if (!keepIfAllowed(socket, names)) return;
    admitted.set(socket, names);
    socket.once("close", () => admitted.delete(socket));
    admit(socket);
  });

  function keepIfAllowed(socket: TLSSocket, names: readonly string[]): boolean {
    const { allowedClients, readOnlyClients } = config();
    const isListed = (name: string): boolean => allowedClients.includes(name) || readOnlyClients.includes(name);
    if (allowedClients.length === 0 || names.some(isListed)) return true;
    logRefusal(socket, `none of its names is in server.allowedClients: ${plainText(names.join(", "))}`);
    socket.destroy();
    return false;
  }

  function follow(): () => void {
    const check = (): void => {
      cancel = clock.after(CHECK_INTERVAL_MS, check);
      for (const [socket, names] of admitted) keepIfAllowed(socket, names);
    };
    let cancel = clock.after(CHECK_INTERVAL_MS, check);
    return () => cancel();
  }

  return { listener, follow };
}

function contextOptions({ cert, key, clientCa }: CertificateSet): SecureContextOptions {
  // With no tickets there is no resumption, so every connection shows a certificate that is valid today.
  return { cert, key, ca: clientCa, minVersion: "TLSv1.2", secureOptions: constants.SSL_OP_NO_TICKET };
}

// A client that is turned away comes straight back, so each reason is logged once in a while.
function refusalLogger(clock: Clock, log: Logger): (socket: TLSSocket, reason: string) => void {
  const logged = new Set<string>();
  let clearedAt = clock.now();
  return (socket, reason) => {
    if (clock.now() - clearedAt >= REFUSAL_LOG_INTERVAL_MS) {
      logged.clear();
      clearedAt = clock.now();
    }
    if (logged.has(reason) || logged.size >= MOST_LOGGED_REFUSALS) return;
    logged.add(reason);
    log.warn({ peer: socket.remoteAddress, reason }, "turned a client away");
  };
}
