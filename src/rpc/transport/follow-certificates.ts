import { isDeepStrictEqual } from "node:util";
import type { TlsConfig } from "../../config/types.js";
import type { Clock } from "../../support/clock.js";
import type { Logger } from "../../support/log.js";
import { messageOf } from "../../support/text.js";
import { checkCertificateSet, readCertificateSet, type CertificateSet } from "./certificate-set.js";

// Polling sees a Secret's symlink swap and an edit in place alike.
const READ_EVERY_MS = 1000;

export interface Certificates {
  /** The last good set. It stays the same object until the files change. */
  current(): CertificateSet;
  /** When its certificate expires, in milliseconds since the epoch. */
  expiresAt(): number;
  stop(): void;
}

/** Keeps the last good contents of `server.tls`. Rejects, naming the file, if they are not good to begin with. */
export async function followCertificates(paths: TlsConfig, clock: Clock, log: Logger): Promise<Certificates> {
  let current = await readCertificateSet(paths);
  let expiresAt = checkCertificateSet(current, paths);
  let lastProblem: string | undefined;
  if (expiresAt <= clock.wallTime()) log.warn({ file: paths.cert }, "the server's certificate has expired");

  async function reload(): Promise<void> {
    try {
      const next = await readCertificateSet(paths);
      if (!isDeepStrictEqual(next, current)) {
        const nextExpiresAt = checkCertificateSet(next, paths);
        if (nextExpiresAt <= clock.wallTime() && nextExpiresAt < expiresAt) {
          throw new Error(`server.tls.cert (${paths.cert}) has expired`);
        }
        current = next;
        expiresAt = nextExpiresAt;
        log.info({ expires: new Date(expiresAt).toISOString() }, "reloaded the TLS certificates");
      }
      lastProblem = undefined;
    } catch (error) {
      const problem = messageOf(error);
      if (problem !== lastProblem) log.error({ error: problem }, "keeping the last good TLS certificates");
      lastProblem = problem;
    }
  }

  let reloading: Promise<void> | undefined;
  const check = (): void => {
    cancel = clock.after(READ_EVERY_MS, check);
    reloading ??= reload().finally(() => (reloading = undefined));
  };
  let cancel = clock.after(READ_EVERY_MS, check);
  return { current: () => current, expiresAt: () => expiresAt, stop: () => cancel() };
}
