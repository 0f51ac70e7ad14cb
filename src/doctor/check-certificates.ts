import { X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import type { ServerConfig } from "../config/types.js";
import type { CertificateSet } from "../rpc/transport/certificate-set.js";
import { clientNames } from "../rpc/client-names.js";
import { plural } from "../support/text.js";
import type { Read } from "./facts.js";
import { ok, orOk, problem, skipped, warning, type Finding, type Result } from "./result.js";

const DAY_MS = 24 * 60 * 60_000;
// By default cert-manager renews with 30 days left, so one that gets this far was missed.
const NEAR_EXPIRY_MS = 21 * DAY_MS;
const PEM = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;
const RESTART = "and restart the autoscaler, which reads its files only at start";

type OwnCertificates = Pick<CertificateSet, "cert" | "clientCa">;

/** The contents of the files that the cloud config names. */
interface AutoscalerCertificates {
  readonly cert: string;
  readonly cacert: string;
}

export function checkExpiry({ cert, clientCa }: OwnCertificates, now: number): Result[] {
  const chain = certificatesIn(cert);
  const findings = [
    ...chain.flatMap((each) => datesOf("server.tls.cert", each, now, "renew it; kubellows needs no restart")),
    ...datesOf("server.tls.clientCa", longestLived(clientCa), now, "change the CA as docs/security.md describes"),
  ];
  return orOk(findings, `the server's certificate is valid until ${dayOf(Math.min(...chain.map(endOf)))}`);
}

/** `names` are those that the autoscaler is known to dial. With none, the address that is listened on stands in. */
export function checkServerNames(cert: string, names: readonly string[], listenHost: string): Result[] {
  const [leaf] = certificatesIn(cert);
  // Go ignores the common name.
  const covers = (name: string): boolean =>
    Boolean(isIP(name) ? leaf?.checkIP(name) : leaf?.checkHost(name, { subject: "never", partialWildcards: false }));
  const fault = (name: string): string =>
    `the server's certificate is not valid for ${name}; it has ${leaf?.subjectAltName ?? "no subject alternative name"}`;
  const reissue = (name: string): string => `issue it again with ${name} as a subject alternative name`;
  if (names.length > 0) {
    const findings = names.filter((name) => !covers(name)).map((name) => problem(fault(name), reissue(name)));
    return orOk(findings, `the server's certificate is valid for ${names.join(", ")}`);
  }
  if (listenHost === "0.0.0.0" || listenHost === "::") {
    return [skipped("the host that the autoscaler dials is not known; pass --server-name or --cloud-config")];
  }
  if (covers(listenHost)) return [ok(`the server's certificate is valid for ${listenHost}`)];
  return [warning(fault(listenHost), `${reissue(listenHost)}, or pass --server-name if the autoscaler dials another`)];
}

/** Whether each side would accept the other. */
export function checkAutoscalerCertificates(
  files: Read<AutoscalerCertificates>,
  own: OwnCertificates,
  { allowedClients }: Pick<ServerConfig, "allowedClients">,
  now: number,
): Result[] {
  if ("error" in files) return [skipped(files.error)];
  const { cert, cacert } = files.value;
  const chain = certificatesIn(cert);
  const [leaf] = chain;
  if (!leaf) return [problem("the cloud config's cert holds no certificate in PEM", `replace it, ${RESTART}`)];
  const findings = [
    ...chain.flatMap((each) => datesOf("the autoscaler's cert", each, now, `renew it, ${RESTART}`)),
    ...datesOf("the autoscaler's cacert", longestLived(cacert), now, `replace it, ${RESTART}`),
  ];
  if (!isTrusted(cert, own.clientCa)) {
    const fix = `add its CA to server.tls.clientCa; or issue it from that CA, ${RESTART}`;
    findings.push(problem("the autoscaler's cert is not from a CA in server.tls.clientCa", fix));
  }
  if (!isTrusted(own.cert, cacert)) {
    findings.push(problem("server.tls.cert is not from a CA in the autoscaler's cacert", `add that CA, ${RESTART}`));
  }
  const names = clientNames(leaf.toLegacyObject());
  if (allowedClients.length > 0 && !names.some((name) => allowedClients.includes(name))) {
    const text = `none of the autoscaler's names is in server.allowedClients: ${names.join(", ")}`;
    findings.push(problem(text, "add one of them to server.allowedClients"));
  }
  return orOk(findings, `each side trusts the other, and the autoscaler's is valid until ${dayOf(endOf(leaf))}`);
}

function datesOf(place: string, certificate: X509Certificate | undefined, now: number, fix: string): Finding[] {
  if (!certificate) return [];
  const what = `${place} (${certificate.subject ?? "no subject"})`;
  const [start, end] = [Date.parse(certificate.validFrom), endOf(certificate)];
  if (end <= now) return [problem(`${what} expired on ${dayOf(end)}`, fix)];
  if (start > now) {
    return [
      problem(`${what} is not valid before ${new Date(start).toISOString()}`, "check the clocks here and at the CA"),
    ];
  }
  if (end - now > NEAR_EXPIRY_MS) return [];
  return [warning(`${what} expires on ${dayOf(end)}, within ${plural(Math.ceil((end - now) / DAY_MS), "day")}`, fix)];
}

/** Whether the chain, leaf first, leads to one of the authorities. */
function isTrusted(chainPem: string, authoritiesPem: string): boolean {
  const authorities = certificatesIn(authoritiesPem);
  const signs = (issuer: X509Certificate, subject: X509Certificate): boolean =>
    subject.checkIssued(issuer) && subject.verify(issuer.publicKey);
  const [leaf, ...intermediates] = certificatesIn(chainPem);
  const reached = new Set(leaf ? [leaf] : []);
  for (const certificate of reached) {
    if (authorities.some((each) => each.raw.equals(certificate.raw) || signs(each, certificate))) return true;
    for (const each of intermediates) if (signs(each, certificate)) reached.add(each);
  }
  return false;
}

/** A bundle may still hold the CA that was rotated out. */
function longestLived(pem: string): X509Certificate | undefined {
  return certificatesIn(pem).sort((a, b) => endOf(b) - endOf(a))[0];
}

/** Like Go, it passes over a block that does not parse. */
function certificatesIn(pem: string): X509Certificate[] {
  return (pem.match(PEM) ?? []).flatMap((block) => {
    try {
      return [new X509Certificate(block)];
    } catch {
      return [];
    }
  });
}

function endOf({ validTo }: X509Certificate): number {
  return Date.parse(validTo);
}

function dayOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}
