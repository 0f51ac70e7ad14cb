import { z } from "zod";
import type { MachineRef } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { path } from "../../kit/api-request.js";
import { hasStatus } from "./api-error.js";
import type { Api } from "./api.js";
import { isDeleted, outOfReach, recordSchema, serverOf, type Server, type ServerRecord } from "./server.js";

const LISTING_ATTEMPTS = 3;

/**
 * The project's servers. Nova leaves those of a cell that is down out of a listing, or gives only their ids, and
 * answers 200 all the same. So each server is remembered, and has gone only once Nova says so of its id.
 */
export class Inventory {
  readonly #seen = new Map<string, Server>();
  /** Those that some group has wanted. The rest are forgotten as soon as they are not listed. */
  readonly #members = new Set<string>();

  addMember(server: Server): void {
    this.#seen.set(server.id, server);
    this.#members.add(server.id);
  }

  /** The servers that `isWanted` picks. Throws if there is one of which nothing is known. */
  async survey(api: Api, isWanted: (server: Server) => boolean): Promise<Server[]> {
    const earlier = [...this.#seen.values()];
    // With any filter or limit, Nova would not even give the ids in a cell that is down.
    const listed = this.#note(await listServers(api));
    const missing = earlier.filter(({ id }) => !listed.has(id));
    for (const { id } of missing) if (!this.#members.has(id)) this.#seen.delete(id);
    const confirmed = await this.#readEach(
      api,
      missing.filter(isWanted).map(({ id }) => id),
    );
    const wanted = [...listed.values(), ...confirmed].filter(isWanted);
    for (const { id } of wanted) this.#members.add(id);
    return wanted;
  }

  /** The servers that have this name, or that were created with it. */
  async named(api: Api, { name, id }: MachineRef): Promise<Server[]> {
    const isWanted = (server: Server): boolean => server.name === name;
    // The filter is a regular expression, in the dialect of Nova's database.
    if (!/^[\w.-]+$/.test(name)) return this.survey(api, isWanted);
    const listed = this.#note(await listServers(api, { name: `^${name}$` }));
    const known = [...this.#seen.values()].filter(isWanted).map((server) => server.id);
    const others = [...new Set(id === undefined ? known : [...known, id])].filter((other) => !listed.has(other));
    return [...listed.values(), ...(await this.#readEach(api, others))].filter(isWanted);
  }

  async #readEach(api: Api, ids: readonly string[]): Promise<Server[]> {
    const servers: Server[] = [];
    for (const id of ids) {
      const record = (await api.find(z.object({ server: recordSchema }), "compute", path`/servers/${id}`))?.server;
      if (record) servers.push(...this.#note([record]).values());
      if (record && !isDeleted(record)) continue;
      this.#seen.delete(id);
      this.#members.delete(id);
    }
    return servers;
  }

  #note(records: readonly ServerRecord[]): Map<string, Server> {
    const servers = new Map<string, Server>();
    for (const record of records.filter((record) => !isDeleted(record))) {
      const before = this.#seen.get(record.id);
      const server = serverOf(record) ?? (before && outOfReach(before));
      if (!server) {
        throw new DriverError("unavailable", `the server ${record.id} is in a cell that is down, and may be a member`);
      }
      servers.set(server.id, server);
      this.#seen.set(server.id, server);
    }
    return servers;
  }
}

async function listServers(api: Api, query?: Record<string, string>): Promise<ServerRecord[]> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await api.getAll(recordSchema, "compute", "/servers/detail", "servers", query, markerIfCutShort);
    } catch (error) {
      // The last server of a page has been deleted, and no longer marks where the next begins.
      if (!hasStatus(error, 400)) throw error;
      if (attempt === LISTING_ATTEMPTS)
        throw new DriverError("unavailable", (error as Error).message, { cause: error });
    }
  }
}

/**
 * For a moment Nova has a new server in two databases. It drops the double from a page, which then is not full, and
 * so gets no link to the next.
 */
function markerIfCutShort(page: ServerRecord[]): string | undefined {
  return page.some(({ status }) => status === "BUILD") ? page.at(-1)?.id : undefined;
}
