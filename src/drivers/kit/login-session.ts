import { systemClock, type Clock } from "../../support/clock.js";
import { driverCodeOf } from "../driver-error.js";
import { Turns } from "./turns.js";

/** The backend no longer knows the session or token, and so has not acted on the request. */
export class SessionExpired extends Error {
  override readonly name = "SessionExpired";
}

export interface Login<Session> {
  readonly session: Session;
  /** Default: it is used until the backend refuses it. */
  readonly renewAfterMs?: number;
}

// Directories lock an account after a few wrong passwords in a row, as vCenter does after five in three minutes.
const REFUSAL_STANDS_MS = 60_000;

/** One login that all of a driver's calls share. */
export class LoginSession<Session> {
  readonly #turns = new Turns();
  #held?: { readonly session: Session; readonly renewAt: number };
  #refusal?: { readonly error: unknown; readonly until: number };

  constructor(
    private readonly logIn: (signal: AbortSignal) => Promise<Login<Session>>,
    private readonly clock: Clock = systemClock,
  ) {}

  /** The last session, if there was a login. */
  get current(): Session | undefined {
    return this.#held?.session;
  }

  /** If `work` throws `SessionExpired`, it runs once more from its start, with a new session. */
  async use<Result>(signal: AbortSignal, work: (session: Session) => Promise<Result>): Promise<Result> {
    const session = await this.#sessionOtherThan(undefined, signal);
    try {
      return await work(session);
    } catch (error) {
      if (!(error instanceof SessionExpired)) throw error;
      return work(await this.#sessionOtherThan(session, signal));
    }
  }

  #sessionOtherThan(expired: Session | undefined, signal: AbortSignal): Promise<Session> {
    return this.#turns.take("login", signal, async () => {
      const now = this.clock.now();
      if (this.#held && this.#held.session !== expired && now < this.#held.renewAt) return this.#held.session;
      if (this.#refusal && now < this.#refusal.until) throw this.#refusal.error;
      try {
        const { session, renewAfterMs = Infinity } = await this.logIn(signal);
        this.#held = { session, renewAt: now + renewAfterMs };
        return session;
      } catch (error) {
        if (driverCodeOf(error) === "rejected") this.#refusal = { error, until: now + REFUSAL_STANDS_MS };
        throw error;
      }
    });
  }
}
