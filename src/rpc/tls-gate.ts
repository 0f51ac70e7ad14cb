import { constants } from "node:crypto";
import type { Server } from "node:net";
import { createServer, type SecureContextOptions, type TLSSocket } from "node:tls";
import { isDeepStrictEqual } from "node:util";
import type { ServerConfig, TlsConfig } from "../config/types.js";
import type { Clock } from "../support/clock.js";
import type { Logger } from "../support/log.js";
import { messageOf, plainText } from "../support/text.js";
import { checkCertificateSet, readCertificateSet, type CertificateSet } from "./certificate-set.js";
import { clientNames } from "./client-names.js";

// Polling sees a Secret's symlink swap, an edit in place and a changed path alike.
const CHECK_INTERVAL_MS = 1000;
const HANDSHAKE_TIMEOUT_MS = 10_000;
const REFUSAL_LOG_INTERVAL_MS = 60_000;
const MOST_LOGGED_REFUSALS = 20;

export interface TlsGateOptions {
  readonly paths: TlsConfig;
  readonly config: () => ServerConfig;
  readonly clock: Clock;
  readonly log: Logger;
  /** Given each connection whose client has proved a permitted name. */
  readonly admit: (socket: TLSSocket) => void;
}

export interface TlsGate {
  /** Not listening yet. */
  readonly listener: Server;
  certificateExpiry(): number;
  /** Starts to follow the files and the allow-list. Returns a function that ends it. */
  follow(): () => void;
}

/** Mutual TLS in front of the gRPC server. A client is judged once a connection, so no service can be left uncovered. */
export async function openTlsGate({ paths, config, clock, log, admit }: TlsGateOptions): Promise<TlsGate> {
  let current = await readCertificateSet(paths);
  let expiresAt = checkCertificateSet(current, paths);
  let lastProblem: string | undefined;
  const admitted = new Map<TLSSocket, readonly string[]>();
  const logRefusal = refusalLogger(clock, log);
  if (expiresAt <= clock.now()) log.warn({ file: paths.cert }, "the server's certificate has expired");

  const listener = createServer({
    ...contextOptions(current),
    requestCert: true,
    rejectUnauthorized: true,
    ALPNProtocols: ["h2"],
    handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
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
    const { allowedClients } = config();
    if (allowedClients.length === 0 || names.some((name) => allowedClients.includes(name))) return true;
    logRefusal(socket, `none of its names is in server.allowedClients: ${plainText(names.join(", "))}`);
    socket.destroy();
    return false;
  }

  async function reload(): Promise<void> {
    // A configuration that drops TLS cannot turn a running listener to plaintext.
    paths = config().tls ?? paths;
    try {
      const next = await readCertificateSet(paths);
      if (!isDeepStrictEqual(next, current)) {
        const nextExpiresAt = checkCertificateSet(next, paths);
        if (nextExpiresAt <= clock.now() && nextExpiresAt < expiresAt) {
          throw new Error(`server.tls.cert (${paths.cert}) has expired`);
        }
        listener.setSecureContext(contextOptions(next));
        current = next;
        expiresAt = nextExpiresAt;
        log.info({ expires: new Date(expiresAt).toISOString() }, "reloaded the TLS certificates");
      }
      lastProblem = undefined;
    } catch (error) {
      const problem = messageOf(error);
      if (problem !== lastProblem) log.error({ error: problem }, "keeping the last good TLS certificates");
      lastProblem = problem;
    }
  }

  function follow(): () => void {
    let reloading: Promise<void> | undefined;
    const check = (): void => {
      cancel = clock.after(CHECK_INTERVAL_MS, check);
      for (const [socket, names] of admitted) keepIfAllowed(socket, names);
      reloading ??= reload().finally(() => (reloading = undefined));
    };
    let cancel = clock.after(CHECK_INTERVAL_MS, check);
    return () => cancel();
  }

  return { listener, certificateExpiry: () => expiresAt, follow };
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
