import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { rootCertificates } from "node:tls";

/** Of Debian and Alpine, of Red Hat, of SUSE, and of macOS. */
const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

/** A kubeconfig gives each certificate and key either as a file or in base64. */
export async function pemOf(file: string | undefined, base64: string | undefined): Promise<string | undefined> {
  if (file) return readFile(file, "utf8");
  return base64 ? Buffer.from(base64, "base64").toString() : undefined;
}

/** kubectl trusts the system's store, where a company puts its own authority. Node trusts only a list of its own. */
export async function publicAuthorities(env: NodeJS.ProcessEnv): Promise<string> {
  const system = env.SSL_CERT_FILE || SYSTEM_BUNDLES.find((path) => existsSync(path));
  const files = [system, env.NODE_EXTRA_CA_CERTS].filter(
    (path): path is string => path !== undefined && existsSync(path),
  );
  return [...rootCertificates, ...(await Promise.all(files.map((path) => readFile(path, "utf8"))))].join("\n");
}
