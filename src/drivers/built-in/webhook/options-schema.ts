import { createSecureContext } from "node:tls";
import { z } from "zod";
import { isCertificate, isSafeForSecrets } from "../../kit/http-options.js";
import { kindSchema } from "../../kit/wire/messages.js";

function faultIn(url: URL): string | undefined {
  if (url.username || url.password) return "must not hold a user name or a password; use token";
  if (isSafeForSecrets(url)) return undefined;
  return "must start with https://, because requests carry secrets; http:// is only for a loopback address";
}

const url = z.string().superRefine((text, context) => {
  const fault = URL.canParse(text) ? faultIn(new URL(text)) : "must be a URL, such as https://provisioner.example/hook";
  if (fault) context.addIssue(fault);
});

const HOW_TO_GIVE = "in PEM; to read a file, write { file: PATH }";
const certificate = z.string().refine(isCertificate, `must be a certificate ${HOW_TO_GIVE}`);
const privateKey = z.string().refine((pem) => pem.includes("PRIVATE KEY-----"), `must be a private key ${HOW_TO_GIVE}`);

function belongTogether({ cert, key }: { cert?: string; key?: string }): boolean {
  try {
    createSecureContext({ cert, key });
    return true;
  } catch {
    return false;
  }
}

const tls = z
  .strictObject({ ca: certificate.optional(), cert: certificate.optional(), key: privateKey.optional() })
  .refine(({ cert, key }) => (cert === undefined) === (key === undefined), "needs both cert and key, or neither")
  .refine(belongTogether, {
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
