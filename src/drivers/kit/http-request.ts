import { constants } from "node:crypto";
import { once } from "node:events";
import { request, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import { connect as connectTls, TLSSocket } from "node:tls";
import { hostOf } from "../../support/format-address.js";
import { messageOf } from "../../support/text.js";

/** Certificates and keys are PEM text, not paths. */
export interface TlsOptions {
  /** Trusted in place of Node's authorities. */
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
  /** The SHA-256 of the server's certificate in hex, colons optional. Without a `ca`, it is the only check. */
  readonly fingerprint?: string;
  /** Skips the check of the chain and the host name. A fingerprint is still checked. */
  readonly insecure?: boolean;
  /** Also allows TLS 1.0 and 1.1, short keys and old ciphers. */
  readonly legacy?: boolean;
}

export interface HttpRequestOptions {
  readonly method: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string | Uint8Array;
  readonly signal: AbortSignal;
  readonly tls?: TlsOptions;
  /** A Unix socket to use, without TLS, in place of the URL's host. */
  readonly socketPath?: string;
  /** A longer response fails the call. Default: 16 MiB. */
  readonly maxBodyBytes?: number;
}

export interface HttpResponse {
  readonly status: number;
  readonly statusText: string;
  /** By lower-case name. */
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
}

/** The server could not be reached or could not be trusted, so it has not seen a byte of the request. */
export class ConnectError extends Error {
  override readonly name = "ConnectError";
}

const MAX_BODY_BYTES = 16 * 2 ** 20;
const LEGACY_TLS = {
  minVersion: "TLSv1",
  ciphers: "DEFAULT@SECLEVEL=0",
  secureOptions: constants.SSL_OP_LEGACY_SERVER_CONNECT,
} as const;

/**
 * One request on a connection of its own: a reused one that the server has just closed would leave the outcome of a
 * create unknown. Any status resolves, and no redirect is followed. An abort rejects with the signal's reason.
 */
export async function httpRequest(url: URL, options: HttpRequestOptions): Promise<HttpResponse> {
  const { signal, tls = {}, socketPath } = options;
  // Only the origin is named, because a path or a query may hold a secret.
  const server = socketPath ?? url.origin;
  signal.throwIfAborted();
  let socket: Socket | undefined;
  let connected = false;
  try {
    socket = socketPath === undefined ? dial(url, tls) : connectTcp({ path: socketPath });
    await once(socket, socket instanceof TLSSocket ? "secureConnect" : "connect", { signal });
    if (tls.fingerprint !== undefined && socket instanceof TLSSocket) checkFingerprint(socket, tls.fingerprint);
    connected = true;
    return await exchange(socket, url, options);
  } catch (cause) {
    signal.throwIfAborted();
    if (connected) throw new Error(`the request to ${server} failed: ${messageOf(cause)}`, { cause });
    throw new ConnectError(`cannot connect to ${server}: ${messageOf(cause)}`, { cause });
  } finally {
    socket?.on("error", () => {}).destroy();
  }
}

function dial(url: URL, { ca, cert, key, fingerprint, insecure = false, legacy }: TlsOptions): Socket {
  const host = hostOf(url);
  if (url.protocol === "http:") return connectTcp({ host, port: Number(url.port || 80) });
  if (url.protocol !== "https:") throw new Error(`${url.protocol} is neither http: nor https:`);
  return connectTls({
    host,
    port: Number(url.port || 443),
    servername: isIP(host) ? undefined : host,
    ca,
    cert,
    key,
    ...(legacy && LEGACY_TLS),
    rejectUnauthorized: !insecure && (fingerprint === undefined || ca !== undefined),
  });
}

function checkFingerprint(socket: TLSSocket, pinned: string): void {
  const digits = (fingerprint: string): string => fingerprint.replaceAll(":", "").toUpperCase();
  const actual = socket.getPeerX509Certificate()?.fingerprint256;
  if (actual === undefined || digits(actual) !== digits(pinned)) {
    throw new Error(`its certificate has the fingerprint ${actual}, not the pinned one`);
  }
}

async function exchange(socket: Socket, url: URL, options: HttpRequestOptions): Promise<HttpResponse> {
  const { method, headers, body, signal, maxBodyBytes = MAX_BODY_BYTES } = options;
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const length = body === undefined ? {} : { "Content-Length": Buffer.byteLength(body) };
    const path = url.pathname + url.search;
    request({
      method,
      path,
      headers: { Host: url.host, ...length, ...headers },
      signal,
      createConnection: () => socket,
    })
      .on("response", resolve)
      .on("error", reject)
      .on("upgrade", () => reject(new Error("the server switched protocols")))
      .end(body);
  });
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of response as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > maxBodyBytes) throw new Error(`the response is longer than ${maxBodyBytes} bytes`);
      chunks.push(chunk);
    }
  } catch (error) {
    // Some servers hang up in the middle of a 401, whose status says all that matters.
    if (response.statusCode !== 401) throw error;
  }
  // A body that ends with the connection looks complete when an abort cuts it short.
  signal.throwIfAborted();
  const { statusCode: status = 0, statusMessage: statusText = "" } = response;
  return { status, statusText, headers: response.headers, body: Buffer.concat(chunks).toString() };
}
