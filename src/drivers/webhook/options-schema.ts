import { X509Certificate } from "node:crypto";
import { createSecureContext } from "node:tls";
import { z } from "zod";
import { isLoopback } from "../../config/listen-address.js";
import { kindSchema } from "../wire/messages.js";

function succeeds(attempt: () => unknown): boolean {
  try {
    attempt();
    return true;
  } catch {
    return false;
  }
}

function faultIn(url: URL): string | undefined {
  if (url.username || url.password) return "must not hold a user name or a password; use token";
  if (url.protocol === "https:") return undefined;
  if (url.protocol === "http:" && isLoopback(url.hostname.replace(/^\[|\]$/g, ""))) return undefined;
  return "must start with https://, because requests carry secrets; http:// is only for a loopback address";
}

const url = z.string().superRefine((text, context) => {
  const fault = URL.canParse(text) ? faultIn(new URL(text)) : "must be a URL, such as https://provisioner.example/hook";
  if (fault) context.addIssue(fault);
});

const HOW_TO_GIVE = "in PEM; to read a file, write { file: PATH }";
const certificate = z
  .string()
  .refine((pem) => succeeds(() => new X509Certificate(pem)), `must be a certificate ${HOW_TO_GIVE}`);
const privateKey = z.string().refine((pem) => pem.includes("PRIVATE KEY-----"), `must be a private key ${HOW_TO_GIVE}`);

const tls = z
  .strictObject({ ca: certificate.optional(), cert: certificate.optional(), key: privateKey.optional() })
  .refine(({ cert, key }) => (cert === undefined) === (key === undefined), "needs both cert and key, or neither")
  .refine(({ cert, key }) => succeeds(() => createSecureContext({ cert, key })), {
    message: "key must be the unencrypted key of cert",
    when: ({ issues }) => issues.length === 0,
  });

export const optionsSchema = z
  .strictObject({
    kind: kindSchema.optional(),
    url,
    token: z
      .string()
      .regex(/^[\x21-\x7e]+$/, "must be one word of printable ASCII, without `Bearer`")
      .optional(),
    tls: tls.optional(),
  })
  .refine((options) => !options.tls || !/^http:/i.test(options.url), {
    path: ["tls"],
    message: "has no effect on an http:// URL",
  });
