import type { ClusterAccess } from "./credentials.js";

export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

export interface KubeRequest {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** From the API's root, such as `/api/v1/nodes`. */
  readonly path: string;
  readonly query?: Query;
  /** Sent as JSON. */
  readonly body?: unknown;
  /** By default `application/json`, and a merge patch for PATCH. */
  readonly contentType?: string;
  /** For the answer. `JSON.parse` by default. */
  readonly parse?: (json: string) => unknown;
  /** Is told the answer's `Date`: the server's own time, cut down to a second. */
  readonly onServerTime?: (time: number) => void;
  /** A 429 is then an answer, such as a budget's to an eviction, and the call is not repeated. */
  readonly expectsRefusal?: boolean;
  /** How much of a stream is read while `onText` is busy. Very little by default. */
  readonly readAheadBytes?: number;
  readonly signal?: AbortSignal;
  /** For the whole call, credentials, body and the waits that Retry-After asks for included. 15 s by default. */
  readonly timeoutMs?: number;
}

/** Calls fail with a `KubeError`, or with the reason of their `signal`. */
export interface KubeClient {
  request<T>(request: KubeRequest): Promise<T>;
  /** Hands over the body as it comes, in whole characters. `onOpen` is called once the server has accepted the call. */
  stream(request: KubeRequest, onOpen: () => void, onText: (text: string) => Promise<void>): Promise<void>;
  /** Fails the calls in flight and all later ones. */
  close(): void;
}

export interface ClusterConnection extends KubeClient {
  /** For another thread, which needs a client of its own. */
  readonly access: ClusterAccess;
}
