import { plainText } from "../../../support/text.js";
import { credentialsOf } from "../../kit/bare-metal/credentials.js";
import {
  isRefusal,
  type PowerCommand,
  type PowerReading,
  type PowerState,
  type PowerSwitch,
} from "../../kit/bare-metal/power-switch.js";
import { DriverError } from "../../driver-error.js";
import { RedfishClient, SERVICE_ROOT } from "./redfish-client.js";
import { actionInfo, collection, computerSystem, serviceRoot, type ResetAction } from "./resources.js";
import type { RedfishHost, RedfishOptions } from "./schemas.js";

const STATES = new Map<string | undefined, PowerState>([
  ["on", "running"],
  ["paused", "running"],
  ["off", "stopped"],
  ["poweringon", "starting"],
  ["poweringoff", "stopping"],
]);

// By preference. The button is a toggle, so it never powers on: on a stale reading it would stop a host at work.
const RESET_TYPES: Record<PowerCommand, readonly string[]> = {
  "power-on": ["On", "ForceOn"],
  "shut-down": ["GracefulShutdown", "PushPowerButton"],
  "force-off": ["ForceOff"],
};

// Some Supermicro firmware lacks a comma in its list, and so names two types as one.
const RUN_TOGETHER = /(?<=Shutdown|Restart|ForceOff|ForceOn)(?=Graceful|Force|PushPowerButton|Nmi|PowerCycle)/;
const MOST_PAGES = 100;

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
// What firmware reports when the maker has set none.
const UNSET_UUID = /^([0-]+|[f-]+|03000200-0400-0500-0006-000700080009)$/;

/** One ComputerSystem of a Redfish service. */
export class RedfishSwitch implements PowerSwitch {
  readonly #client: RedfishClient;
  #systemLink?: string;
  #resetAction?: ResetAction;

  constructor(
    private readonly host: RedfishHost,
    options: RedfishOptions,
  ) {
    this.#client = new RedfishClient({
      ...credentialsOf(host, options),
      origin: host.address.origin,
      authentication: host.authentication ?? options.authentication ?? "basic",
      tls: host.tls ?? options.tls,
    });
  }

  async read(signal: AbortSignal): Promise<PowerReading> {
    const link = (this.#systemLink ??= await this.#findSystem(signal));
    const system = await this.#client.get(link, computerSystem, signal).catch((error: unknown) => {
      // A firmware update may have moved it.
      if (isRefusal(error)) this.#systemLink = undefined;
      throw error;
    });
    this.#resetAction = system.Actions?.["#ComputerSystem.Reset"];
    const state = STATES.get(system.PowerState?.toLowerCase());
    if (!state) throw new Error(`${plainText(link)} has the PowerState ${plainText(system.PowerState ?? "null", 40)}`);
    const uuid = system.UUID?.toLowerCase() ?? "";
    return UUID.test(uuid) && !UNSET_UUID.test(uuid) ? { state, systemUuid: uuid } : { state };
  }

  async send(command: PowerCommand, signal: AbortSignal): Promise<void> {
    const action = this.#resetAction;
    if (!action) throw new DriverError("rejected", "the system has no ComputerSystem.Reset action");
    const wanted = RESET_TYPES[command];
    const allowed = await this.#allowedTypes(action, wanted, signal);
    const type = wanted.find((candidate) => allowed.length === 0 || allowed.includes(candidate));
    if (type === undefined) {
      const offered = plainText(allowed.join(", "), 200);
      throw new DriverError("rejected", `the system does not allow ${wanted.join(" or ")}, only ${offered}`);
    }
    await this.#client.post(action.target, { ResetType: type }, signal);
  }

  close(signal: AbortSignal): Promise<void> {
    return this.#client.logOut(signal);
  }

  async #findSystem(signal: AbortSignal): Promise<string> {
    const { address, systemId } = this.host;
    if (address.systemPath !== undefined) return address.systemPath;
    const { Systems = "/redfish/v1/Systems" } = await this.#client.get(SERVICE_ROOT, serviceRoot, signal);
    const members = await this.#membersOf(Systems, signal);
    const [found, another] = members.filter((link) => systemId === undefined || isSystem(link, systemId));
    if (found !== undefined && another === undefined) return found;
    const bmc = `the BMC at ${address.origin}`;
    if (members.length === 0) throw new Error(`${bmc} lists no system`);
    const fault = systemId === undefined ? "has several systems" : `has no system ${systemId}`;
    const ids = plainText(members.map(idOf).join(", "), 300);
    throw new DriverError("rejected", `${bmc} ${fault}; set systemId to one of ${ids}`);
  }

  async #membersOf(first: string, signal: AbortSignal): Promise<string[]> {
    const members = new Set<string>();
    const pages = new Set([first]);
    // A Set's loop also visits what is added meanwhile, and a page that links to itself only once.
    for (const link of pages) {
      const { Members, "Members@odata.nextLink": next } = await this.#client.get(link, collection, signal);
      for (const member of Members) members.add(member);
      if (next && Members.length > 0) pages.add(next);
      if (pages.size > MOST_PAGES)
        throw new Error("the list of systems does not end; give the system's path in address");
    }
    return [...members];
  }

  /** Empty if the BMC does not say. That can change with the power state, so it is asked for each command. */
  async #allowedTypes(action: ResetAction, wanted: readonly string[], signal: AbortSignal): Promise<readonly string[]> {
    const { "ResetType@Redfish.AllowableValues": listed, "@Redfish.ActionInfo": link } = action;
    const apart = (types: readonly string[] = []): string[] => types.flatMap((type) => type.split(RUN_TOGETHER));
    const inline = apart(listed);
    if (link === undefined || wanted.some((type) => inline.includes(type))) return inline;
    try {
      const { Parameters } = await this.#client.get(link, actionInfo, signal);
      return [...new Set([...inline, ...apart(Parameters?.find(({ Name }) => Name === "ResetType")?.AllowableValues)])];
    } catch (error) {
      if (isRefusal(error)) return inline;
      throw error;
    }
  }
}

function idOf(link: string): string {
  return link.split("/").findLast((segment) => segment !== "") ?? "";
}

function isSystem(link: string, systemId: string): boolean {
  return idOf(link) === systemId || idOf(link) === encodeURIComponent(systemId);
}
