import type { StaticAddress } from "../contract.js";

/** The placeholders that a static address fills in. */
export const ADDRESS_VARIABLES = ["ip", "prefixLength", "gateway", "nameservers", "nameserversJson"] as const;

export function addressValues(
  address: StaticAddress | undefined,
): Record<(typeof ADDRESS_VARIABLES)[number], string | undefined> {
  return {
    ip: address?.ip,
    prefixLength: address?.prefixLength.toString(),
    gateway: address?.gateway,
    nameservers: address?.nameservers.join(","),
    nameserversJson: address && JSON.stringify(address.nameservers),
  };
}
