// Hiding a shorter string would garble ordinary words and numbers.
const SHORTEST_SECRET = 4;
// Backends quote the one line of a document that they could not parse.
const SHORTEST_SECRET_LINE = 16;

/** Knows the process's secrets, and removes them from text on its way to logs, status or errors. */
export class Redactor {
  readonly #holders = new Map<string, number>();
  #longestFirst: string[] | undefined;

  constructor(secrets: Iterable<string> = []) {
    for (const secret of secrets) this.add(secret);
  }

  /** Hides the secret, its long lines and its usual encodings until the returned function is called. */
  add(secret: string): () => void {
    const forms = formsOf(secret);
    this.#count(forms, 1);
    return () => this.#count(forms, -1);
  }

  redact(text: string): string {
    this.#longestFirst ??= [...this.#holders.keys()].sort((a, b) => b.length - a.length);
    return this.#longestFirst.reduce((result, form) => result.replaceAll(form, "[redacted]"), text);
  }

  #count(forms: ReadonlySet<string>, change: number): void {
    for (const form of forms) {
      const holders = (this.#holders.get(form) ?? 0) + change;
      if (holders > 0) this.#holders.set(form, holders);
      else this.#holders.delete(form);
    }
    this.#longestFirst = undefined;
  }
}

function formsOf(secret: string): Set<string> {
  const whole = secret.trim();
  if (whole.length < SHORTEST_SECRET) return new Set();
  const lines = whole
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => line.length >= SHORTEST_SECRET_LINE);
  const bytes = Buffer.from(secret);
  return new Set([
    ...[whole, ...lines].flatMap((text) => [text, JSON.stringify(text).slice(1, -1)]),
    bytes.toString("base64"),
    encodeURIComponent(bytes.toString()),
  ]);
}
