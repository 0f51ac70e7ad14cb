import { isDeepStrictEqual } from "node:util";
import { ConfigError } from "../config/config-error.js";
import type { Config } from "../config/types.js";
import { isSameBackend, type DriverConfig } from "../drivers/runtime/driver-config.js";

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
export function checkReloadable(current: Config, next: Config, hasMembers: (groupId: string) => boolean): void {
  const problems = Object.entries(READ_ONCE)
    .filter(([, read]) => !isDeepStrictEqual(read(current), read(next)))
    .map(([key]) => `${key}: a change needs a restart`);
  for (const { id } of next.groups) {
    const [from, to] = [driverOf(current, id), driverOf(next, id)];
    if (!from || !to) continue;
    // Two drivers side by side may have equal options and still keep their machines apart, each in its own directory.
    const isLeftForAnother = from.name !== to.name && next.drivers.some(({ name }) => name === from.name);
    if (from.definition.kind !== to.definition.kind) {
      problems.push(`group ${id}: its driver is now of another kind; give the new group another id`);
    } else if (hasMembers(id) && (isLeftForAnother || !isSameBackend(from.identity, to.identity))) {
      problems.push(
        `group ${id}: it has members from the driver ${from.name} (${from.use}), which would run on unseen under ` +
          `${to.name} (${to.use}). Empty the group first, or give the new group another id. ` +
          "To rename a driver, change nothing else about it in the same step",
      );
    }
  }
  if (problems.length > 0) throw new ConfigError(problems);
}

function driverOf({ groups, drivers }: Config, groupId: string): DriverConfig | undefined {
  const driverName = groups.find(({ id }) => id === groupId)?.driver;
  return drivers.find(({ name }) => name === driverName);
}
