import { X509Certificate } from "node:crypto";
import { createSecureContext } from "node:tls";
import { z } from "zod";
import { hostOf } from "../../support/format-address.js";
import { isLoopback } from "../../support/is-loopback.js";

const fingerprintSchema = z.string().regex(/^([\da-f]{2}:?){32}$/i, "must be a SHA-256 fingerprint in hex");

/** TLS itself passes over a certificate that does not parse, and would then trust nobody. */
function isCertificate(pem: string): boolean {
  try {
    new X509Certificate(pem);
    return true;
  } catch {
    return false;
  }
}

/** Whether a secret may be sent there: over TLS, or without leaving this host. */
export function isSafeForSecrets(url: URL): boolean {
  return url.protocol === "https:" || (url.protocol === "http:" && isLoopback(hostOf(url)));
}

/** The URL of an API that is sent secrets. The example goes into the message. */
export function apiUrl(example: string): z.ZodString {
  return z.string().superRefine((text, context) => {
    const url = URL.canParse(text) ? new URL(text) : undefined;
    if (!url || !isSafeForSecrets(url)) {
      context.addIssue(`must be an https URL, such as ${example}`);
    } else if (url.username || url.password || url.search || url.hash) {
      context.addIssue("must hold no credentials, query or fragment");
    }
  });
}

const HOW_TO_GIVE = "in PEM; to read a file, write { file: PATH }";
const certificate = z.string().refine(isCertificate, `must be a certificate ${HOW_TO_GIVE}`);
const privateKey = z.string().refine((pem) => pem.includes("PRIVATE KEY-----"), `must be a private key ${HOW_TO_GIVE}`);

/** How a server is trusted. */
export const tlsSchema = z
  .strictObject({
    ca: certificate.optional(),
    fingerprint: fingerprintSchema.optional(),
    insecure: z.boolean().optional(),
  })
  .refine(({ ca, fingerprint, insecure }) => !insecure || (ca ?? fingerprint) === undefined, {
    path: ["insecure"],
    error: "turns the check off, so it cannot go with ca or fingerprint",
  });

/** The same, with a certificate for the client. */
export const mutualTlsSchema = tlsSchema
  .safeExtend({ cert: certificate.optional(), key: privateKey.optional() })
  .refine(({ cert, key }) => (cert === undefined) === (key === undefined), "needs both cert and key, or neither")
  .refine(belongTogether, {
    message: "key must be the unencrypted key of cert",
    when: ({ issues }) => issues.length === 0,
  });

function belongTogether({ cert, key }: { cert?: string; key?: string }): boolean {
  try {
    createSecureContext({ cert, key });
    return true;
  } catch {
    return false;
  }
}
