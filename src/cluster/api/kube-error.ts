/** A failed call to the Kubernetes API. */
export class KubeError extends Error {
  override readonly name = "KubeError";

  constructor(
    message: string,
    /** The HTTP status, or 0 if no answer came: a write may then have happened or not. */
    readonly status: number,
    /** The server's, such as `NotFound`, `AlreadyExists` or `Conflict`. Empty if it gave none. */
    readonly reason: string = "",
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is KubeError {
  return error instanceof KubeError && statuses.includes(error.status);
}

/** For `.catch()`: turns "not found" into undefined. */
export function ignoreNotFound(error: unknown): undefined {
  if (!hasStatus(error, 404)) throw error;
  return undefined;
}
