import { isIP } from "node:net";
import { Address4, Address6 } from "ip-address";

type Family = 4 | 6;

export interface Ip {
  readonly family: Family;
  readonly value: bigint;
}

/** The addresses from `first` to `last`, both included. */
export interface IpRange {
  readonly family: Family;
  readonly first: bigint;
  readonly last: bigint;
}

export const BITS = { 4: 32, 6: 128 } as const;
const ADDRESS_OF = { 4: Address4, 6: Address6 } as const;

/** Undefined for anything but a bare address. A leading zero is refused, since some read it as octal. */
export function parseIp(text: string): Ip | undefined {
  const family = isIP(text);
  if ((family !== 4 && family !== 6) || text.includes("%") || !ADDRESS_OF[family].isValid(text)) return undefined;
  return { family, value: new ADDRESS_OF[family](text).bigInt() };
}

/** The canonical form, which is how a Node reports it. */
export function formatIp({ family, value }: Ip): string {
  return ADDRESS_OF[family].fromBigInt(value).correctForm();
}

export function subnetOf(ip: Ip, prefixLength: number): IpRange {
  const subnet = new ADDRESS_OF[ip.family](`${formatIp(ip)}/${prefixLength}`);
  return { family: ip.family, first: subnet.startAddress().bigInt(), last: subnet.endAddress().bigInt() };
}

/** Reads `FIRST-LAST`, a CIDR block or one address. Throws, saying how to write it. */
export function parseRange(text: string): IpRange {
  // A word processor turns the hyphen into a dash.
  const [, start = "", joint, end = ""] = /^([^-–/]*)(?:([-–/])(.*))?$/s.exec(text) ?? [];
  const first = parseIp(start.trim());
  const last = joint === undefined || joint === "/" ? first : parseIp(end.trim());
  if (!first || !last) {
    throw new Error("must be whole addresses, as in 192.0.2.20-192.0.2.60, 192.0.2.128/28 or 192.0.2.7");
  }
  if (joint === "/") return blockOf(first, end.trim());
  if (first.family !== last.family) throw new Error("mixes IPv4 and IPv6");
  if (first.value > last.value) throw new Error("ends before it begins");
  return { family: first.family, first: first.value, last: last.value };
}

function blockOf(ip: Ip, length: string): IpRange {
  if (!/^\d{1,3}$/.test(length) || Number(length) > BITS[ip.family]) {
    throw new Error(`must have a prefix length of at most ${BITS[ip.family]} after its slash`);
  }
  const block = subnetOf(ip, Number(length));
  if (block.first === ip.value) return block;
  const whole = `${formatIp(startOf(block))}/${length}`;
  throw new Error(`is ambiguous: write ${formatIp(ip)} for that one address, or ${whole} for the whole block`);
}

export function startOf({ family, first }: IpRange): Ip {
  return { family, value: first };
}

export function holds(range: IpRange, { family, value }: Ip): boolean {
  return range.family === family && range.first <= value && value <= range.last;
}

/** What is left of the range without the address. */
export function without(range: IpRange, ip: Ip): IpRange[] {
  if (!holds(range, ip)) return [range];
  const parts = [
    { ...range, last: ip.value - 1n },
    { ...range, first: ip.value + 1n },
  ];
  return parts.filter(({ first, last }) => first <= last);
}

/** Each range that begins inside another, with that other. */
export function overlapsIn<Range extends IpRange>(ranges: readonly Range[]): [Range, Range][] {
  const overlaps: [Range, Range][] = [];
  let furthest: Range | undefined;
  for (const range of ranges.toSorted((a, b) => a.family - b.family || Number(a.first - b.first))) {
    if (furthest && holds(furthest, startOf(range))) overlaps.push([range, furthest]);
    if (furthest?.family !== range.family || range.last > furthest.last) furthest = range;
  }
  return overlaps;
}
