import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createSecureContext } from "node:tls";
import type { TlsConfig } from "../../config/types.js";
import { messageOf } from "../../support/text.js";

/** The contents of the three files of `server.tls`. */
export type CertificateSet = Readonly<Record<keyof TlsConfig, string>>;

const CERTIFICATE_START = /(?=-----BEGIN CERTIFICATE)/;

export async function readCertificateSet(paths: TlsConfig): Promise<CertificateSet> {
  const read = (setting: keyof TlsConfig): Promise<string> =>
    readFile(paths[setting], "utf8").catch((error: unknown) => {
      throw problem(paths, setting, `cannot be read: ${messageOf(error)}`);
    });
  return { cert: await read("cert"), key: await read("key"), clientCa: await read("clientCa") };
}

/** Throws, naming the file, unless a server could start with the set. */
export async function readUsableCertificateSet(paths: TlsConfig): Promise<CertificateSet> {
  const set = await readCertificateSet(paths);
  checkCertificateSet(set, paths);
  return set;
}

/** Throws, naming the file, unless the set is whole and belongs together. Returns when its certificate expires. */
export function checkCertificateSet(set: CertificateSet, paths: TlsConfig): number {
  const parse = <Parsed>(setting: keyof TlsConfig, expected: string, parser: (pem: string) => Parsed): Parsed => {
    try {
      return parser(set[setting]);
    } catch (error) {
      throw problem(paths, setting, `is not ${expected} in PEM: ${messageOf(error)}`);
    }
  };
  const certificate = parse("cert", "a whole certificate", firstOfBundle);
  const key = parse("key", "an unencrypted private key", createPrivateKey);
  parse("clientCa", "a whole certificate", firstOfBundle);
  if (!certificate.checkPrivateKey(key)) throw problem(paths, "key", `is not the key of ${paths.cert}`);
  parse("cert", "a certificate that TLS accepts", (cert) => createSecureContext({ cert, key: set.key }));
  return Date.parse(certificate.validTo);
}

// Every certificate is parsed: TLS itself skips one that is cut short, and would then turn its clients away.
function firstOfBundle(pem: string): X509Certificate {
  const [first] = pem
    .split(CERTIFICATE_START)
    .filter((block) => block.startsWith("-----BEGIN CERTIFICATE"))
    .map((block) => new X509Certificate(block));
  if (!first) throw new Error("it holds none");
  return first;
}

function problem(paths: TlsConfig, setting: keyof TlsConfig, text: string): Error {
  return new Error(`server.tls.${setting} (${paths[setting]}) ${text}`);
}
