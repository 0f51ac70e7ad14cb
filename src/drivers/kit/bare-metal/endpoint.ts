import { isIP, isIPv6 } from "node:net";
import { z } from "zod";

export interface Endpoint {
  readonly host: string;
  readonly port: number;
}

// No label starts with a dash, so no program can take a host for an option.
const HOST_NAME = /^\w[\w-]*(\.\w[\w-]*)*\.?$/;
const HOST_AND_PORT = /^(?:\[([^\]]+)\]|([^:]+))(?::(\d{1,5}))?$/;

export const portSchema = z.int().min(1).max(65_535);

/** Digits and dots alone must be a whole IPv4 address, because resolvers read 10.1 and 010.0.0.1 as other ones. */
export function isHost(text: string): boolean {
  return isIP(text) !== 0 || (HOST_NAME.test(text) && !/^[\d.]+$/.test(text));
}

/** `host`, `host:port`, an IPv6 address or `[address]:port`. With no default, the port is required. */
export function endpointSchema(example: string, defaultPort?: number): z.ZodType<Endpoint, string> {
  return z.string().transform((text, context): Endpoint => {
    const [, bracketed, plain = "", digits] = HOST_AND_PORT.exec(isIPv6(text) ? `[${text}]` : text) ?? [];
    const port = portSchema.safeParse(digits === undefined ? defaultPort : Number(digits)).data;
    const isValid = bracketed === undefined ? isHost(plain) : isIPv6(bracketed);
    if (isValid && port !== undefined) return { host: bracketed ?? plain.toLowerCase(), port };
    context.addIssue(`must be ${defaultPort === undefined ? "host:port" : "host or host:port"}, such as ${example}`);
    return z.NEVER;
  });
}
