import { isDeepStrictEqual } from "node:util";
import { ConfigError } from "../config/config-error.js";
import type { Config } from "../config/types.js";

const READ_ONCE: Readonly<Record<string, (config: Config) => unknown>> = {
  clusterName: ({ clusterName }) => clusterName,
  "server.address": ({ server }) => server.address,
  "server.tls": ({ server }) => server.tls,
  "server.maxMessageSize": ({ server }) => server.maxMessageBytes,
  "server.maxStreams": ({ server }) => server.maxStreams,
  "server.idleTimeout": ({ server }) => server.idleTimeoutMs,
  "http.address": ({ http }) => http.address,
  kubernetes: ({ kubernetes }) => kubernetes,
  state: ({ state }) => state,
};

/** Throws if the new configuration differs in something that a running process cannot take up. */
export function checkReloadable(current: Config, next: Config): void {
  const kindOf = ({ groups, drivers }: Config, groupId: string): string | undefined => {
    const driverName = groups.find(({ id }) => id === groupId)?.driver;
    return drivers.find(({ name }) => name === driverName)?.definition.kind;
  };
  const problems = [
    ...Object.entries(READ_ONCE)
      .filter(([, read]) => !isDeepStrictEqual(read(current), read(next)))
      .map(([key]) => `${key}: a change needs a restart`),
    ...next.groups
      .filter(({ id }) => (kindOf(current, id) ?? kindOf(next, id)) !== kindOf(next, id))
      .map(({ id }) => `group ${id}: its driver is now of another kind; give the new group another id`),
  ];
  if (problems.length > 0) throw new ConfigError(problems);
}
