import { z } from "zod";
import { isSafeForSecrets, mutualTlsSchema } from "../../kit/http-options.js";
import { restartFitsKind, wireOptions } from "../../kit/wire/messages.js";

function faultIn(url: URL): string | undefined {
  if (url.username || url.password) return "must not hold a user name or a password; use token";
  if (isSafeForSecrets(url)) return undefined;
  return "must start with https://, because requests carry secrets; http:// is only for a loopback address";
}

const url = z.string().superRefine((text, context) => {
  const fault = URL.canParse(text) ? faultIn(new URL(text)) : "must be a URL, such as https://provisioner.example/hook";
  if (fault) context.addIssue(fault);
});

export const optionsSchema = z
  .strictObject({
    ...wireOptions,
    url,
    token: z
      .string()
      .regex(/^[\x21-\x7e]+$/, "must be one word of printable ASCII, without `Bearer`")
      .optional(),
    tls: mutualTlsSchema.optional(),
  })
  .check(restartFitsKind)
  .refine((options) => !options.tls || !/^http:/i.test(options.url), {
    path: ["tls"],
    message: "has no effect on an http:// URL",
  });
