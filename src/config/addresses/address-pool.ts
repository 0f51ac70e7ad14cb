import type { AddressPool } from "../types.js";
import { edgesOf, type AddressSettings } from "./addresses-schema.js";
import { formatIp, holds, parseIp, startOf, subnetOf, without, type IpRange } from "./ip-range.js";

/** What is given out: the ranges, less the addresses that these settings show to be taken. */
export function usableRanges({ ranges, prefixLength, gateway, nameservers }: AddressSettings): IpRange[] {
  const edges = ranges.slice(0, 1).flatMap((range) => edgesOf(subnetOf(startOf(range), prefixLength)));
  const taken = [...edges, ...(gateway ? [gateway] : []), ...nameservers];
  return taken.reduce((rest, ip) => rest.flatMap((range) => without(range, ip)), ranges);
}

/** Holds the ends of the ranges alone, so their size costs nothing. They must not overlap. */
export function addressPoolOf(settings: AddressSettings): AddressPool {
  const ranges = usableRanges(settings);
  const size = ranges.reduce((sum, { first, last }) => sum + last - first + 1n, 0n);
  return {
    prefixLength: settings.prefixLength,
    gateway: settings.gateway && formatIp(settings.gateway),
    nameservers: settings.nameservers.map(formatIp),
    size: Math.min(Number(size), Number.MAX_SAFE_INTEGER),
    *all() {
      for (const { family, first, last } of ranges) {
        for (let value = first; value <= last; value++) yield formatIp({ family, value });
      }
    },
    find(text) {
      const ip = parseIp(text);
      return ip && ranges.some((range) => holds(range, ip)) ? formatIp(ip) : undefined;
    },
  };
}
