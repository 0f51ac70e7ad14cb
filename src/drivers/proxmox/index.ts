import { readFile } from "node:fs/promises";
import { messageOf } from "../../support/text.js";
import { defineDriver } from "../contract.js";
import { ProxmoxBackend } from "./backend.js";
import { machineSchema, optionsSchema } from "./schemas.js";

/** Clones of a template on a Proxmox VE cluster. */
export default defineDriver({
  kind: "machines",
  optionsSchema,
  machineSchema,
  async open(options) {
    const { url, tokenId, tokenSecret, tls } = options;
    const ca = tls.ca === undefined ? undefined : await readAuthority(tls.ca);
    return new ProxmoxBackend(options, { url, tokenId, tokenSecret, tls: { ...tls, ca } });
  },
});

async function readAuthority(file: string): Promise<string> {
  const pem = await readFile(file, "utf8").catch((error: unknown) => {
    throw new Error(`cannot read tls.ca: ${messageOf(error)}`, { cause: error });
  });
  if (!pem.includes("-----BEGIN CERTIFICATE-----")) throw new Error(`tls.ca: ${file} holds no PEM certificate`);
  return pem;
}
