import { isIPv6 } from "node:net";
import { stringify } from "yaml";
import { z } from "zod";
import { fillPlaceholders, problemsInPlaceholders } from "../../../support/placeholders.js";
import type { CreateRequest, StaticAddress } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { ADDRESS_VARIABLES, addressValues } from "../address-variables.js";

export const networkConfigSchema = z
  .string()
  .min(1)
  .superRefine((text, context) => {
    for (const problem of problemsInPlaceholders(text, ["name", ...ADDRESS_VARIABLES])) context.addIssue(problem);
  });

/**
 * A machine's network-config: the group's template filled in, or else one that gives its address to the card with
 * this MAC address. With neither a template nor an address there is none, and the guest uses DHCP.
 */
export function networkConfigOf({ name, address }: CreateRequest, template?: string, mac?: string): string | undefined {
  if (template === undefined) return address && staticNetworkConfig(address, mac);
  const values: Record<string, string | undefined> = { name, ...addressValues(address) };
  return fillPlaceholders(template, (variable) => {
    const value = values[variable];
    if (value !== undefined) return value;
    throw new DriverError("rejected", `networkConfig uses kubellows.${variable}, which the group's addresses lack`);
  });
}

/** Keeps to the part of version 2 that Talos and each of cloud-init's renderers read. */
function staticNetworkConfig({ ip, prefixLength, gateway, nameservers }: StaticAddress, mac?: string): string {
  const card = {
    // Only netplan reads a pattern. The others go by the key, which is also what Talos calls its first card.
    match: mac === undefined ? { name: "e*" } : { macaddress: mac.toLowerCase() },
    addresses: [`${ip}/${prefixLength}`],
    // Older releases of cloud-init do not know `default`.
    routes: gateway === undefined ? undefined : [{ to: isIPv6(ip) ? "::/0" : "0.0.0.0/0", via: gateway }],
    nameservers: nameservers.length === 0 ? undefined : { addresses: nameservers },
  };
  // Quoted, or cloud-init would read 52:54:00:12:34:56 as a number in base 60.
  return stringify(
    { version: 2, ethernets: { eth0: card } },
    { defaultStringType: "QUOTE_DOUBLE", defaultKeyType: "PLAIN" },
  );
}
