import type { z } from "zod";
import { messageOf, plainText } from "../../../support/text.js";
import { jsonIn } from "../../kit/api-request.js";
import type { Credentials } from "../../kit/bare-metal/credentials.js";
import { HostBusy, LoginRefused } from "../../kit/bare-metal/power-switch.js";
import { driverCodeOf, DriverError } from "../../driver-error.js";
import { ConnectError, httpRequest, type HttpResponse, type TlsOptions } from "../../kit/http-request.js";
import { complaints, serviceRoot, session } from "./resources.js";

export const SERVICE_ROOT = "/redfish/v1/";
const SESSIONS = "/redfish/v1/SessionService/Sessions";
const MAX_BODY_BYTES = 2 ** 20;
const MAX_REDIRECTS = 3;
// The ends of message ids. iLO sends the first with a 400 and iDRAC the second with a 500 while the last operation settles.
const NOT_READY = /\.(InvalidOperationForSystemState|SYS518|ActionParameterValueConflict|ResourceInUse)$/;
const NO_MORE_SESSIONS = /\.(SessionLimitExceeded|CreateLimitReachedForResource|RAC0218)$/;
const OLD_TLS =
  /unsupported protocol|protocol version|key too (small|weak)|renegotiation|handshake failure|wrong signature type/i;

interface RedfishConnection extends Credentials {
  readonly origin: string;
  readonly authentication: "basic" | "session";
  readonly tls?: TlsOptions;
}

interface Request {
  readonly method: "GET" | "POST" | "DELETE";
  readonly link: string;
  readonly body?: object;
}

/** Authenticated requests to one BMC, and to no other origin. Its calls must not overlap. */
export class RedfishClient {
  #session?: { readonly token: string; readonly link?: string };

  constructor(private readonly connection: RedfishConnection) {}

  /** A failure is always a `DriverError`, because reading changes nothing. */
  get<Resource>(link: string, schema: z.ZodType<Resource>, signal: AbortSignal): Promise<Resource> {
    return harmless(async () => {
      const request = { method: "GET", link } as const;
      const response = await this.#authenticated(request, signal);
      if (response.status === 403) throw new LoginRefused(this.#describe(request, response));
      if (response.status !== 200) throw this.#failure(request, response);
      const { data } = schema.safeParse(jsonIn(response.body));
      if (data === undefined)
        throw new Error(`${this.#urlOf(link).href} is not the Redfish resource that was expected`);
      return data;
    });
  }

  async post(link: string, body: object, signal: AbortSignal): Promise<void> {
    const request = { method: "POST", link, body } as const;
    const response = await this.#authenticated(request, signal);
    if (response.status === 409 || (response.status >= 400 && says(response, NOT_READY))) {
      throw new HostBusy(this.#describe(request, response));
    }
    if (response.status >= 300) throw this.#failure(request, response);
  }

  /** A BMC has only a few sessions to give. */
  async logOut(signal: AbortSignal): Promise<void> {
    const { token, link } = this.#session ?? {};
    this.#session = undefined;
    if (token && link) await this.#exchange({ method: "DELETE", link }, { "X-Auth-Token": token }, signal);
  }

  async #authenticated(request: Request, signal: AbortSignal): Promise<HttpResponse> {
    const { authentication, username, password } = this.connection;
    if (this.#session) {
      const response = await this.#exchange(request, { "X-Auth-Token": this.#session.token }, signal);
      if (response.status !== 401 && response.status !== 403) return response;
      // Some BMCs say 403 of a session that has expired. One that has not must not be left open.
      if (response.status === 403) await this.logOut(signal).catch(() => {});
      this.#session = undefined;
    }
    const headers: Record<string, string> =
      authentication === "session"
        ? { "X-Auth-Token": await harmless(() => this.#logIn(signal)) }
        : { Authorization: `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}` };
    const response = await this.#exchange(request, headers, signal);
    if (response.status === 401) throw this.#loginRefused();
    return response;
  }

  async #logIn(signal: AbortSignal): Promise<string> {
    const { origin, username, password } = this.connection;
    const root = await this.#exchange({ method: "GET", link: SERVICE_ROOT }, {}, signal);
    const link = serviceRoot.safeParse(jsonIn(root.body)).data?.Links?.Sessions ?? SESSIONS;
    const body = { UserName: username, Password: password };
    const response = await this.#exchange({ method: "POST", link, body }, {}, signal);
    const { status, headers } = response;
    const token = headers["x-auth-token"];
    if (status < 300 && typeof token === "string" && token !== "") {
      const own = headers.location ?? session.parse(jsonIn(response.body));
      // Behind a forwarded port, a BMC puts its own idea of its address in this link.
      const isLink = own !== undefined && URL.canParse(own, origin);
      this.#session = { token, link: isLink ? origin + new URL(own, origin).pathname : undefined };
      return token;
    }
    if (says(response, NO_MORE_SESSIONS)) {
      throw new Error(`the BMC at ${origin} has no session to spare; end some, or set authentication to basic`);
    }
    // The answer's text is left out of these, because it may quote the request.
    if ([400, 401, 403].includes(status)) throw this.#loginRefused();
    const advice = status >= 500 ? "" : "; if it has no sessions, set authentication to basic";
    throw new Error(`the BMC at ${origin} opened no session (HTTP ${status})${advice}`);
  }

  async #exchange(request: Request, credentials: Record<string, string>, signal: AbortSignal): Promise<HttpResponse> {
    const { method, body } = request;
    const headers = {
      Accept: "application/json",
      "OData-Version": "4.0",
      ...(body && { "Content-Type": "application/json" }),
      ...credentials,
    };
    const { tls } = this.connection;
    const options = { method, headers, body: body && JSON.stringify(body), signal, tls, maxBodyBytes: MAX_BODY_BYTES };
    let url = this.#urlOf(request.link);
    for (let redirects = 0; ; redirects++) {
      const response = await httpRequest(url, options).catch(explainConnectError);
      const { location } = response.headers;
      const isMoved = (method === "GET" ? [301, 302, 307, 308] : [307, 308]).includes(response.status);
      if (!isMoved || location === undefined || redirects === MAX_REDIRECTS) return response;
      url = this.#urlOf(location, url.href);
    }
  }

  #urlOf(link: string, base = this.connection.origin): URL {
    const { origin } = this.connection;
    const url = URL.canParse(link, base) ? new URL(link, base) : undefined;
    if (url?.origin === origin) return url;
    const target = plainText(url?.origin ?? link, 100);
    throw new DriverError("rejected", `the BMC at ${origin} links to ${target}, where its credentials are not sent`);
  }

  #loginRefused(): LoginRefused {
    const { origin, username, authentication } = this.connection;
    return new LoginRefused(
      `the BMC at ${origin} refused the ${authentication} login of ${username}; check the username and the password`,
    );
  }

  #failure(request: Request, response: HttpResponse): Error {
    const { status } = response;
    const message = this.#describe(request, response);
    if (status === 429 || status === 503) return new DriverError("unavailable", message);
    // A server error may follow the deed.
    const isRefusal = status >= 400 && status < 500 && status !== 408 && status !== 409;
    return isRefusal ? new DriverError("rejected", message) : new Error(message);
  }

  #describe({ method, link }: Request, response: HttpResponse): string {
    const said = complaints
      .parse(jsonIn(response.body))
      .map(({ id, text }) => [id, text].filter(Boolean).join(": "))
      .filter(Boolean)
      .join("; ");
    const token = this.#session?.token;
    const reason = said ? `: ${plainText(token ? said.replaceAll(token, "[redacted]") : said, 300)}` : "";
    const advice = response.status === 403 ? `; check the privileges of ${this.connection.username}` : "";
    return `${method} ${this.#urlOf(link).href} gave HTTP ${response.status}${reason}${advice}`;
  }
}

/** For a step that switches nothing, however it fails. */
async function harmless<T>(step: () => Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (cause) {
    throw driverCodeOf(cause) ? cause : new DriverError("unavailable", messageOf(cause), { cause });
  }
}

function explainConnectError(cause: unknown): never {
  if (!(cause instanceof ConnectError)) throw cause;
  const isUntrusted = /certificate|altnames/i.test(cause.message) && !cause.message.includes("pinned");
  let advice = isUntrusted ? "; trust the BMC with tls.ca or tls.fingerprint" : "";
  if (OLD_TLS.test(cause.message)) advice = "; if its firmware cannot be updated, set tls.legacy";
  throw new DriverError("unavailable", plainText(cause.message, 300) + advice, { cause });
}

function says(response: HttpResponse, ids: RegExp): boolean {
  return complaints.parse(jsonIn(response.body)).some(({ id = "" }) => ids.test(id));
}
