import { z } from "zod";
import { messageOf } from "../../support/text.js";
import { BITS, formatIp, holds, parseIp, parseRange, startOf, subnetOf, type Ip, type IpRange } from "./ip-range.js";

// Unspecified, loopback, multicast and reserved, and IPv4 written as IPv6.
const UNUSABLE = ["0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3", "::/127", "::ffff:0:0/96", "ff00::/8"].map(parseRange);
const LINK_LOCAL = parseRange("fe80::/10");

const ip = z.string().transform((text, context): Ip => {
  const parsed = parseIp(text.trim());
  if (!parsed) context.addIssue("must be one IP address, such as 192.0.2.1 or 2001:db8::1");
  return parsed ?? z.NEVER;
});

const range = z.string().transform((text, context): IpRange => {
  try {
    return parseRange(text);
  } catch (error) {
    context.addIssue(messageOf(error));
    return z.NEVER;
  }
});

const fields = z.strictObject({
  ranges: z
    .array(range)
    .min(1, "must hold at least one range")
    .describe("Each is FIRST-LAST, a CIDR block or one address."),
  prefixLength: z.int().min(1).max(128).describe("The length of the network's prefix, such as 24."),
  gateway: ip.optional().describe("The default route. Without it a machine has none."),
  nameservers: z.array(ip).prefault([]).describe("The addresses of DNS servers."),
});

export type AddressSettings = z.output<typeof fields>;

export const addressesSchema = fields.superRefine((settings, context) => {
  for (const [path, message] of problemsIn(settings)) context.addIssue({ code: "custom", path, message });
});

function* problemsIn({
  ranges,
  prefixLength,
  gateway,
}: AddressSettings): Generator<[PropertyKey[], string], void, void> {
  const [firstRange] = ranges;
  if (!firstRange) return;
  const { family } = firstRange;
  if (prefixLength > BITS[family]) return yield [["prefixLength"], `must be at most ${BITS[family]} for IPv${family}`];
  if (gateway && gateway.family !== family) {
    return yield [["gateway"], `is IPv${gateway.family}, but the ranges are IPv${family}`];
  }
  // An IPv6 router is usually named by its link-local address, which says nothing of the subnet.
  const routed = gateway && !holds(LINK_LOCAL, gateway) ? gateway : undefined;
  const subnet = subnetOf(routed ?? startOf(firstRange), prefixLength);
  const network = `${formatIp(startOf(subnet))}/${prefixLength}`;
  if (routed && family === 4 && edgesOf(subnet).some(({ value }) => value === routed.value)) {
    yield [["gateway"], `is the network or broadcast address of ${network}`];
  }
  for (const [index, range] of ranges.entries()) {
    const at = ["ranges", index];
    if (range.family !== family) {
      yield [at, `is IPv${range.family}, but the first range is IPv${family}; a machine gets one address`];
    } else if (UNUSABLE.some((block) => holds(block, startOf(range)) || holds(range, startOf(block)))) {
      yield [at, "holds loopback, multicast or reserved addresses, which no machine can have"];
    } else if (range.first < subnet.first || range.last > subnet.last) {
      yield [at, `is not inside ${network}, the subnet of the ${routed ? "gateway" : "first address"}`];
    }
  }
}

/** A subnet's own address and, in IPv4, its broadcast address. A link of one or two addresses has neither. */
export function edgesOf({ family, first, last }: IpRange): Ip[] {
  if (last - first < 2n) return [];
  return (family === 4 ? [first, last] : [first]).map((value) => ({ family, value }));
}
