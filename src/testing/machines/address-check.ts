import { isIP, SocketAddress } from "node:net";
import { named } from "../probe.js";
import type { Check } from "../suite.js";
import type { MachinesRun } from "./machines-run.js";

export function addressCheck({ probe, machines, first }: MachinesRun): Check {
  return {
    id: "address",
    promise: "a machine that was given an address is listed with it",
    remedy:
      "Store `address.ip` with the machine in create, and report it in `addresses`, without a prefix length. " +
      "Otherwise it may be given out again after kubellows has lost its state.",
    async run() {
      const ip = machines.addressOf(first)?.ip ?? "";
      await probe.until((listing) => {
        const listed = named(listing, first)[0]?.addresses ?? [];
        if (listed.map(canonical).includes(canonical(ip))) return undefined;
        return probe.soon(`${first} was given ${ip}, and is listed with ${listed.join(", ") || "no addresses"}`);
      });
    },
  };
}

/** An IPv6 address has many spellings. */
function canonical(address: string): string {
  return isIP(address) === 6 ? new SocketAddress({ address, family: "ipv6" }).address : address;
}
