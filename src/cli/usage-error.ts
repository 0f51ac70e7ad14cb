/** A command's flags or arguments cannot be used. The exit code is 2. */
export class UsageError extends Error {
  override readonly name = "UsageError";
}
