import type { PageUpdate } from "../http/page-types.js";

const RETRY_MS = 2000;
// The server says something at least every 15 seconds.
const SILENCE_MS = 40_000;

export interface Listener {
  /** `whole` is set on the first update of each connection, which replaces all that was known. */
  updated(update: PageUpdate, whole: boolean): void;
  disconnected(): void;
}

/** Follows the server's events for ever. EventSource alone gives up after an error status, such as a standby's. */
export function connect(listener: Listener): void {
  const events = new EventSource("api/events");
  let silence = setTimeout(reconnect, SILENCE_MS);

  function reconnect(): void {
    clearTimeout(silence);
    events.close();
    listener.disconnected();
    setTimeout(() => connect(listener), RETRY_MS);
  }

  function receive({ type, data }: MessageEvent<string>): void {
    clearTimeout(silence);
    silence = setTimeout(reconnect, SILENCE_MS);
    if (type !== "alive") listener.updated(JSON.parse(data) as PageUpdate, type === "state");
  }

  for (const type of ["state", "change", "alive"]) events.addEventListener(type, receive);
  events.addEventListener("error", reconnect);
}
