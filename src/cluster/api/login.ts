/** What proves who is calling. */
export interface Identity {
  /** The value of the Authorization header. */
  readonly authorization?: string;
  readonly cert?: string;
  readonly key?: string;
}

/** A source of short-lived identities, such as an exec plugin. It keeps each for as long as it lasts. */
export interface Login {
  current(): Promise<Identity>;
  /** Drops this one, which the server has refused, unless a newer one has taken its place. */
  forget(refused: Identity): void;
}

export interface Surroundings {
  readonly env: NodeJS.ProcessEnv;
  /** A person is watching, so a plugin may print to the terminal, ask questions and take its time. */
  readonly attended?: boolean;
}

// Longer than a client holds on to its credentials, so that it never sends ones that have run out.
const RENEW_EARLY_MS = 15_000;

/** Callers that ask together share one renewal: two could each spend the same refresh token. */
export function cachedLogin(renew: () => Promise<Identity & { readonly expiresAt?: number }>): Login {
  let cached: Awaited<ReturnType<typeof renew>> | undefined;
  let renewal: Promise<Identity> | undefined;
  return {
    async current() {
      if (cached && Date.now() < (cached.expiresAt ?? Infinity) - RENEW_EARLY_MS) return cached;
      renewal ??= renew()
        .then((identity) => (cached = identity))
        .finally(() => (renewal = undefined));
      return renewal;
    },
    forget({ authorization, cert }) {
      if (!cached) return;
      if (cached.authorization ? cached.authorization === authorization : cached.cert === cert) cached = undefined;
    },
  };
}

export function bearer(token: string | null | undefined): string | undefined {
  return token?.trim() ? `Bearer ${token.trim()}` : undefined;
}

export function basic(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
}
