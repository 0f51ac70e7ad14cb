import { X509Certificate } from "node:crypto";
import { z } from "zod";
import { isLoopback } from "../../support/is-loopback.js";

export const fingerprintSchema = z.string().regex(/^([\da-f]{2}:?){32}$/i, "must be a SHA-256 fingerprint in hex");

/** TLS itself passes over a certificate that does not parse, and would then trust nobody. */
export function isCertificate(pem: string): boolean {
  try {
    new X509Certificate(pem);
    return true;
  } catch {
    return false;
  }
}

/** Whether a secret may be sent there: over TLS, or without leaving this host. */
export function isSafeForSecrets({ protocol, hostname }: URL): boolean {
  return protocol === "https:" || (protocol === "http:" && isLoopback(hostname.replace(/^\[|\]$/g, "")));
}
