import { z } from "zod";
import { messageOf } from "../../../support/text.js";
import { duration } from "../../kit/duration-schema.js";
import { machineFields, memoryLimitFields } from "../../kit/hypervisor/machine-fields.js";
import { elementsAt, parseXml } from "../../kit/xml.js";

// XML cannot hold most control characters, even escaped.
const name = z.string().regex(/^\P{Cc}+$/u, "must be one line of text");

const hostSchema = z.strictObject({
  uri: z.string().regex(/^[a-z+\d]+:\/\/\S*$/, "must be a libvirt URI, such as qemu:///system"),
  cordoned: z.boolean().default(false),
  ...memoryLimitFields,
});

export const optionsSchema = z.strictObject({
  hosts: z
    .array(hostSchema)
    .min(1)
    .refine((hosts) => new Set(hosts.map(({ uri }) => uri)).size === hosts.length, "names a URI twice"),
  readTimeout: duration()
    .refine((timeoutMs) => timeoutMs > 0 && timeoutMs <= 3_600_000, "must be more than 0 and at most 1h")
    .prefault("1m"),
});

const domainXmlSchema = z.string().superRefine((text, context) => {
  try {
    if (elementsAt(parseXml(text), "domain").length !== 1) context.addIssue("must be one <domain> element");
  } catch (error) {
    context.addIssue(`is not well-formed XML: ${messageOf(error)}`);
  }
});

export const machineSchema = z.strictObject({
  pool: name.default("default"),
  baseImage: name,
  networks: z
    .array(
      z.union(
        [z.strictObject({ network: name }), z.strictObject({ bridge: name })],
        "must be { network: NAME } or { bridge: NAME }",
      ),
    )
    .default([{ network: "default" }]),
  domainXml: domainXmlSchema.optional(),
  ...machineFields,
});

export type LibvirtOptions = z.output<typeof optionsSchema>;
export type LibvirtMachine = z.output<typeof machineSchema>;
export type HostOptions = z.output<typeof hostSchema>;
