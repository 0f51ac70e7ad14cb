import { z } from "zod";
import { DriverError } from "../../driver-error.js";
import { apiRequest, parseJsonAnswer } from "../../kit/api-request.js";
import { SessionExpired, type LoginSession } from "../../kit/login-session.js";
import { ApiError, hasStatus } from "./api-error.js";
import type { Cloud } from "./clouds-yaml.js";
import { endpointOf, type Service, type Token } from "./keystone.js";

type Query = Readonly<Record<string, string>>;

export interface ApiCall {
  readonly method: "GET" | "POST" | "DELETE";
  readonly service: Service;
  readonly path: string;
  readonly query?: Query;
  readonly body?: object;
  /** Those in the body. They are taken out of any error. */
  readonly secrets?: readonly string[];
}

// From this version on, which came with Stein, Nova tells of the servers in a cell that is down.
const MICROVERSION = "compute 2.69";
// A catalog may or may not have these at the end of a URL.
const VERSION_PATHS: Record<Service, string> = { compute: "", image: "/v2", network: "/v2.0" };
// A page of 1,000 servers takes a few megabytes, and several times that with their user data, which an admin gets.
const MAX_BODY_BYTES = 128 * 2 ** 20;

const linksSchema = z.array(z.object({ rel: z.string(), href: z.string() })).default([]);

/** The cloud's services, for the length of one call of the driver. */
export class Api {
  constructor(
    private readonly cloud: Cloud,
    private readonly login: LoginSession<Token>,
    private readonly signal: AbortSignal,
  ) {}

  project(): Promise<{ readonly id: string; readonly region: string }> {
    return this.login.use(this.signal, (token) =>
      Promise.resolve({ id: token.projectId, region: endpointOf(token, "compute", this.cloud).region }),
    );
  }

  async get<T>(schema: z.ZodType<T>, service: Service, path: string, query?: Query): Promise<T> {
    const body = await this.send({ method: "GET", service, path, query });
    return parseJsonAnswer(schema, body, `the answer to GET ${path}`);
  }

  /** Undefined if there is no such thing. */
  find<T>(schema: z.ZodType<T>, service: Service, path: string): Promise<T | undefined> {
    return this.get(schema, service, path).catch((error: unknown) => {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    });
  }

  /** The items under `key` of every page. After a page with no link, `markerAfter` may ask for one more. */
  async getAll<T>(
    item: z.ZodType<T>,
    service: Service,
    path: string,
    key: string,
    query: Query = {},
    markerAfter?: (page: T[]) => string | undefined,
  ): Promise<T[]> {
    const pageSchema = z.object({ [key]: z.array(item), [`${key}_links`]: linksSchema, next: z.string().nullish() });
    const items: T[] = [];
    const markers = new Set<string>();
    for (let paging: Query = {}; ;) {
      const page = (await this.get(pageSchema, service, path, { ...query, ...paging })) as Record<string, unknown>;
      items.push(...(page[key] as T[]));
      const links = page[`${key}_links`] as z.output<typeof linksSchema>;
      const next = links.find(({ rel }) => rel === "next")?.href ?? (page.next as string | null | undefined);
      // The rest of the link is not used: behind a proxy it often names the wrong host or scheme.
      const marker = next ? new URLSearchParams(next.split("?")[1]).get("marker") : markerAfter?.(page[key] as T[]);
      if (!marker || markers.has(marker)) {
        if (next) throw new Error(`the pages of ${path} do not lead on`);
        return items;
      }
      markers.add(marker);
      paging = { marker };
    }
  }

  /** Gives the body of the answer. */
  send({ method, service, path, query, body, secrets = [] }: ApiCall): Promise<string> {
    const { cloud, signal } = this;
    return this.login.use(signal, async (token) => {
      const endpoint = endpointOf(token, service, cloud).url;
      const version = endpoint.endsWith(VERSION_PATHS[service]) ? "" : VERSION_PATHS[service];
      const url = new URL(`${endpoint}${version}${path}`);
      url.search = new URLSearchParams(query).toString();
      const headers = {
        "X-Auth-Token": token.id,
        Accept: "application/json",
        ...(body && { "Content-Type": "application/json" }),
        ...(service === "compute" && { "OpenStack-API-Version": MICROVERSION }),
      };
      const request = { method, headers, body: body && JSON.stringify(body), maxBodyBytes: MAX_BODY_BYTES };
      const response = await apiRequest(url, { ...request, signal, tls: cloud.tls });
      if (response.status >= 200 && response.status < 300) return response.body;
      if (response.status === 401) throw new SessionExpired(`the ${service} service does not accept Keystone's token`);
      if (response.status === 406) {
        throw new DriverError("rejected", `the cloud lacks the API version ${MICROVERSION}, which came with Stein`);
      }
      throw new ApiError(`${method} ${path}`, response, [token.id, ...secrets]);
    });
  }
}
