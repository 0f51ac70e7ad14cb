import { once } from "node:events";
import http, { type IncomingMessage, type ServerResponse } from "node:http";
import https, { type ServerOptions } from "node:https";
import { connect, createServer, type AddressInfo, type Server, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import type { TLSSocket } from "node:tls";
import { answer } from "./fake-api-server.js";

/** A JWT with no signature worth the name. */
export function idToken(subject: string, exp: number) {
  return ["{}", JSON.stringify({ sub: subject, exp }), "s"]
    .map((part) => Buffer.from(part).toString("base64url"))
    .join(".");
}

export const RENEWED_ID_TOKEN = idToken("renewed", 4e9);

/**
 * Servers on loopback that answer each call with what they saw of the caller, and proxies that lead only to them,
 * whichever host was asked for. A server is an OIDC issuer too, for the client `app` with the secret `s3`.
 */
export class IdentityServers {
  /** What each proxy was asked for. */
  readonly tunnels: string[] = [];
  readonly #servers: Server[] = [];
  readonly #sockets: Duplex[] = [];
  readonly #ports = new Set<number>();

  async server(tls?: ServerOptions) {
    const listener = (request: IncomingMessage, response: ServerResponse) => void serve(request, response);
    const options = { ...tls, requestCert: true, rejectUnauthorized: false };
    const port = await this.#listen(tls ? https.createServer(options, listener) : http.createServer(listener));
    this.#ports.add(port);
    return port;
  }

  httpProxy(tls?: ServerOptions) {
    const proxy = tls ? https.createServer(tls) : http.createServer();
    proxy.on("connect", ({ url = "", headers }: IncomingMessage, socket: Duplex) => {
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      this.#relay(socket, url, headers["proxy-authorization"]);
    });
    proxy.on("request", (request: IncomingMessage, response: ServerResponse) => {
      const url = new URL(request.url ?? "");
      this.tunnels.push(url.host);
      void serve(Object.assign(request, { url: url.pathname }), response);
    });
    return this.#listen(proxy);
  }

  /** It takes only names, as a proxy into a network with a DNS of its own needs. */
  socksProxy() {
    const handshake = async (socket: Socket) => {
      await once(socket, "data");
      socket.write(Buffer.from([5, 0]));
      const [request] = (await once(socket, "data")) as [Buffer];
      socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      this.#relay(socket, `${request.subarray(5, -2).toString()}:${request.readUInt16BE(request.length - 2)}`);
    };
    return this.#listen(createServer((socket) => void handshake(socket).catch(() => socket.destroy())));
  }

  stop() {
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #relay(socket: Duplex, target: string, login?: string) {
    this.tunnels.push(login ? `${target} ${login}` : target);
    const port = Number(target.split(":").at(-1));
    if (!this.#ports.has(port)) return void socket.destroy();
    const onward = connect(port, "127.0.0.1").on("error", () => socket.destroy());
    this.#sockets.push(onward);
    socket
      .on("error", () => {})
      .pipe(onward)
      .pipe(socket);
  }

  async #listen(server: Server) {
    this.#servers.push(server.on("connection", (socket) => this.#sockets.push(socket.on("error", () => {}))));
    await once(server.listen(0, "127.0.0.1"), "listening");
    return (server.address() as AddressInfo).port;
  }
}

async function serve(request: IncomingMessage, response: ServerResponse) {
  const { url = "", headers, headersDistinct } = request;
  if (url.endsWith("/openid-configuration"))
    return answer(response, 200, { token_endpoint: `https://${headers.host}/token` });
  if (url === "/token") {
    const form = new URLSearchParams(await text(request));
    return form.get("client_secret") === "s3" && form.get("refresh_token") === "first"
      ? answer(response, 200, { access_token: "a", id_token: RENEWED_ID_TOKEN, refresh_token: "second" })
      : answer(response, 401, { error: "invalid_client" });
  }
  const socket = request.socket as Partial<TLSSocket>;
  const authorization = headers.authorization;
  return answer(response, 200, {
    path: url.split("?")[0],
    // A plugin can hand over what it was told as its token.
    authorization: authorization?.startsWith("Bearer {")
      ? (JSON.parse(authorization.slice(7)) as unknown)
      : authorization,
    certificate: socket.getPeerCertificate?.().subject?.CN,
    sni: socket.servername || undefined,
    ...Object.fromEntries(Object.entries(headersDistinct).filter(([name]) => name.startsWith("impersonate-"))),
  });
}
