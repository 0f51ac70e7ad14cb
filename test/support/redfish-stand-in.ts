import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type RequestListener, type Server } from "node:http";
import { createServer as createTlsServer, type ServerOptions } from "node:https";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { afterAll } from "@jest/globals";

export const STAND_IN_LOGIN = { username: "operator", password: 'se"cret\\' };
export const SYSTEM = "/redfish/v1/Systems/Node.1";
export const RESET = `${SYSTEM}/Actions/Reset`;
const SESSIONS = "/redfish/v1/Logins";

/** A body that is a string is written to the connection as it is, in place of the whole answer. */
export type Answer = [status: number, body?: object | string, headers?: Record<string, string>];

const servers: Server[] = [];

afterAll(() => servers.forEach((server) => server.close()));

/** A small Redfish service for what sushy-tools lacks: sessions, ActionInfo and odd answers. */
export async function startRedfishStandIn(tls?: ServerOptions) {
  const { username, password } = STAND_IN_LOGIN;
  const bmc = {
    address: "",
    system: { PowerState: "Off", UUID: randomUUID() as string },
    resetAction: { target: RESET } as object,
    /** By "METHOD path". They take the place of the usual answers. */
    answers: {} as Record<string, Answer>,
    /** The same, but each is given only once. */
    nextAnswers: {} as Record<string, Answer[]>,
    sessions: new Set<string>(),
    logins: 0,
    requests: [] as string[],
    resets: [] as string[],
  };

  const answer = (request: string, headers: IncomingHttpHeaders, body: Record<string, string>): Answer => {
    bmc.requests.push(request);
    const next = bmc.nextAnswers[request]?.shift();
    if (next) return next;
    if (bmc.answers[request]) return bmc.answers[request];
    if (request === "GET /redfish/v1/") {
      return [200, { Systems: { "@odata.id": "/redfish/v1/Systems" }, Links: { Sessions: { "@odata.id": SESSIONS } } }];
    }
    if (request === `POST ${SESSIONS}`) {
      bmc.logins += 1;
      if (body.UserName !== username || body.Password !== password) return [401];
      const token = randomUUID();
      bmc.sessions.add(token);
      return [201, {}, { "X-Auth-Token": token, Location: `${bmc.address}${SESSIONS}/${bmc.logins}` }];
    }
    const token = String(headers["x-auth-token"]);
    if (!bmc.sessions.has(token) && headers.authorization !== `Basic ${btoa(`${username}:${password}`)}`) return [401];
    switch (request) {
      case `DELETE ${SESSIONS}/${bmc.logins}`:
        bmc.sessions.delete(token);
        return [204];
      case "GET /redfish/v1/Systems":
        return [200, { Members: [{ "@odata.id": SYSTEM }] }];
      case `GET ${SYSTEM}`:
        return [200, { ...bmc.system, Actions: { "#ComputerSystem.Reset": bmc.resetAction } }];
      case `POST ${RESET}`:
        bmc.resets.push(body.ResetType);
        bmc.system.PowerState = body.ResetType.endsWith("On") ? "On" : "Off";
        return [204];
      default:
        return [404];
    }
  };

  const listener: RequestListener = (request, response) => {
    void text(request).then(
      (sent) => {
        const { method, url, headers } = request;
        const [status, body, extraHeaders] = answer(`${method} ${url}`, headers, JSON.parse(sent || "{}"));
        if (typeof body === "string") request.socket.end(body);
        else response.writeHead(status, extraHeaders).end(body && JSON.stringify(body));
      },
      () => response.destroy(),
    );
  };
  const server = tls ? createTlsServer(tls, listener) : createServer(listener);
  servers.push(server);
  await once(server.listen(0, "127.0.0.1"), "listening");
  bmc.address = `${tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return bmc;
}
