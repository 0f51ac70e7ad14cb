import { DriverError } from "../../driver-error.js";

export interface Credentials {
  readonly username: string;
  readonly password: string;
}

/** A host's own values come first. No schema sees both the host and the options, so a gap shows only here. */
export function credentialsOf(host: Partial<Credentials>, options: Partial<Credentials>): Credentials {
  const { username = options.username, password = options.password } = host;
  if (username !== undefined && password !== undefined) return { username, password };
  const missing = username === undefined ? "username" : "password";
  throw new DriverError("rejected", `no ${missing} is set; give one on the host or in the driver's options`);
}
