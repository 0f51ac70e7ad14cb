import type { PeerCertificate } from "node:tls";

const ALTERNATIVE_NAME = /^(?:DNS|URI|IP Address|email):(.+)$/;

/** The names that a certificate vouches for: its common names, then its subject alternative names. */
export function clientNames(certificate: Partial<PeerCertificate>): string[] {
  // Node quotes a name that has a comma and escapes the comma, so no name can pose as two.
  const alternatives = (certificate.subjectaltname ?? "")
    .split(", ")
    .flatMap((entry) => ALTERNATIVE_NAME.exec(entry)?.[1] ?? []);
  return [certificate.subject?.CN ?? [], alternatives].flat();
}
