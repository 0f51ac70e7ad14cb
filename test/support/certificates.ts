import { writeFileSync } from "node:fs";
import { isIP } from "node:net";
import { join } from "node:path";
import { generate } from "selfsigned";

const DAY_MS = 24 * 60 * 60_000;
const KEY = { keyType: "ec", curve: "P-256", algorithm: "sha256" } as const;

/** PEM text. */
export interface KeyPair {
  cert: string;
  key: string;
}

export interface CertificateRequest {
  commonName?: string;
  /** DNS names, IP addresses and URIs. By default, loopback's. */
  altNames?: string[];
  notBefore?: Date;
  notAfter?: Date;
}

function validity({ notBefore, notAfter = new Date(Date.now() + 365 * DAY_MS) }: CertificateRequest) {
  return {
    notBeforeDate: notBefore ?? new Date(Math.min(Date.now(), notAfter.getTime()) - DAY_MS),
    notAfterDate: notAfter,
  };
}

function altName(name: string) {
  if (isIP(name)) return { type: 7, ip: name } as const;
  return { type: name.includes("://") ? 6 : 2, value: name } as const;
}

/** A new CA. What it issues is good for both servers and clients. */
export async function certificateAuthority(commonName = "test CA") {
  const { cert, private: key } = await generate([{ name: "commonName", value: commonName }], {
    ...KEY,
    ...validity({ notAfter: new Date(Date.now() + 3650 * DAY_MS) }),
    extensions: [
      { name: "basicConstraints", cA: true, critical: true },
      { name: "keyUsage", keyCertSign: true, critical: true },
    ],
  });
  return {
    cert,
    key,
    async issue(request: CertificateRequest = {}): Promise<KeyPair> {
      const { commonName = "localhost", altNames = ["localhost", "127.0.0.1", "::1"] } = request;
      const issued = await generate([{ name: "commonName", value: commonName }], {
        ...KEY,
        ...validity(request),
        ca: { cert, key },
        extensions: [
          { name: "basicConstraints", cA: false, critical: true },
          { name: "keyUsage", digitalSignature: true, critical: true },
          { name: "extKeyUsage", serverAuth: true, clientAuth: true },
          ...(altNames.length > 0 ? [{ name: "subjectAltName" as const, altNames: altNames.map(altName) }] : []),
        ],
      });
      return { cert: issued.cert, key: issued.private };
    },
  };
}

/** Writes NAME.crt and NAME.key, and returns their paths. */
export function writeKeyPair(directory: string, name: string, pair: KeyPair) {
  const paths = { cert: join(directory, `${name}.crt`), key: join(directory, `${name}.key`) };
  writeFileSync(paths.cert, pair.cert);
  writeFileSync(paths.key, pair.key, { mode: 0o600 });
  return paths;
}

/** Writes all that mutual TLS on loopback needs. `server` is a `server.tls` setting, and `client` suits `providerClient`. */
export async function writeMutualTls(directory: string, clientName = "cluster-autoscaler") {
  const authority = await certificateAuthority();
  const ca = join(directory, "ca.crt");
  writeFileSync(ca, authority.cert);
  const client = await authority.issue({ commonName: clientName, altNames: [] });
  return {
    authority,
    server: { ...writeKeyPair(directory, "server", await authority.issue()), clientCa: ca },
    client: { ...writeKeyPair(directory, "client", client), ca },
  };
}
