import type { PageChanges } from "../http/page-types.js";

const RETRY_MS = 2000;
const FIRST_BYTE_LIMIT_MS = 5000;
// A large cluster's first answer takes a while on a slow line.
const BODY_LIMIT_MS = 30_000;

/** Rejects with a sentence for the reader. */
export async function fetchJson<Answer>(path: string, query: Readonly<Record<string, string>>): Promise<Answer> {
  const deadline = new AbortController();
  let timer = setTimeout(() => deadline.abort(), FIRST_BYTE_LIMIT_MS);
  let refusal: string | undefined;
  try {
    const response = await fetch(`${path}?${new URLSearchParams(query)}`, { signal: deadline.signal });
    clearTimeout(timer);
    timer = setTimeout(() => deadline.abort(), BODY_LIMIT_MS);
    if (response.ok) return (await response.json()) as Answer;
    const isOurs = response.headers.get("content-type")?.startsWith("text/plain");
    refusal = `The server answered ${response.status}${isOurs ? `: ${(await response.text()).trim().slice(0, 200)}` : ""}.`;
  } catch {
    refusal ??= deadline.signal.aborted ? "kubellows does not answer." : "There is no connection to kubellows.";
  } finally {
    clearTimeout(timer);
  }
  throw new Error(refusal);
}

interface Listener {
  changed(changes: PageChanges): void;
  disconnected(cause: string): void;
}

/** Asks for changes for ever, but not while the tab is out of sight. */
export async function poll(listener: Listener): Promise<never> {
  let cursor = "";
  for (;;) {
    const changes = await fetchJson<PageChanges>("api/page", { cursor }).catch(({ message }: Error) =>
      listener.disconnected(message),
    );
    try {
      if (changes) listener.changed(changes);
      cursor = changes?.cursor ?? cursor;
    } catch (error) {
      reportError(error);
      listener.disconnected("The page cannot show the answer. If kubellows was upgraded, load the page again.");
    }
    await new Promise((resolve) => setTimeout(resolve, changes?.pauseMs ?? RETRY_MS));
    if (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
  }
}

/** Runs `job` when asked, never twice at once, and once more if it was asked meanwhile. */
export function oneAtATime(job: () => Promise<void>): () => void {
  let state: "idle" | "running" | "asked" = "idle";
  const run = (): void => {
    state = "running";
    void job().finally(() => (state === "asked" ? run() : (state = "idle")));
  };
  return () => void (state === "idle" ? run() : (state = "asked"));
}
