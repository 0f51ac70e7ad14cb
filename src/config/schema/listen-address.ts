import { isIP, isIPv6 } from "node:net";
import { z } from "zod";
import type { ListenAddress } from "../types.js";

const ADDRESS = /^(?:\[([^\]]+)\]|([\w.-]*)):(\d{1,5})$/;

/** `host:port` or `[ipv6]:port`. With no host it means every interface, as it does in Go. */
export const listenAddress = z.string().transform((text, context): ListenAddress => {
  const [, bracketed, plain = "", port] = ADDRESS.exec(text) ?? [];
  const host = bracketed ?? (plain || "0.0.0.0");
  const isHost = bracketed === undefined ? isIP(host) !== 0 || /[a-z]/i.test(host) : isIPv6(host);
  if (port !== undefined && Number(port) <= 65_535 && isHost) return { host, port: Number(port) };
  context.addIssue("must be host:port with a port up to 65535, such as 127.0.0.1:8086 or '[::1]:8086'");
  return z.NEVER;
});
