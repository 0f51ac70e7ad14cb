import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { httpRequest } from "../../src/drivers/kit/http-request.js";

/** Stands between a client and both Keystone and Nova, as a cloud's load balancer does. Log in at its `authUrl`. */
export async function startNovaProxy(urls: { keystone: string; nova: string }) {
  const tokens: string[] = [];
  const expired = new Set<unknown>();
  let creates = 0;
  let gate: Promise<void> | undefined;

  const server = createServer((request, response) => {
    const forward = async () => {
      const { method = "", url: path = "" } = request;
      const body = await text(request);
      if (method === "POST" && path.endsWith("/servers")) await (creates++, gate);
      const headers = { ...request.headers } as Record<string, string>;
      if (expired.has(headers["x-auth-token"])) headers["x-auth-token"] = "expired";
      const upstream = new URL(path, path.startsWith("/v3") ? urls.keystone : urls.nova);
      const answer = await httpRequest(upstream, { method, headers, body, signal: AbortSignal.timeout(300_000) });
      const token = answer.headers["x-subject-token"];
      if (token) response.setHeader("X-Subject-Token", tokens[tokens.push(String(token)) - 1]);
      response.writeHead(answer.status).end(answer.body.replaceAll(new URL(urls.nova).origin, origin));
    };
    forward().catch(() => response.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    authUrl: origin,
    logins: () => tokens.length,
    /** Nova gets a token that it cannot validate in place of any that has been issued so far. */
    expireTokens: () => tokens.forEach((token) => expired.add(token)),
    /** Creates wait here, and reach Nova after the release even if their client has gone. */
    holdCreates() {
      let release = () => {};
      creates = 0;
      gate = new Promise((resolve) => (release = resolve));
      return { isUnderWay: () => creates > 0, count: () => creates, release };
    },
    stop: () => server.close().closeAllConnections(),
  };
}
