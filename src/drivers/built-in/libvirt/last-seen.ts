import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { systemClock, type Clock } from "../../../support/clock.js";
import { SerialQueue } from "../../../support/serial-queue.js";
import { messageOf } from "../../../support/text.js";
import { writeAtomically } from "../../../support/write-atomically.js";
import type { OpenContext } from "../../contract.js";
import type { DomainDefinition } from "./domain-xml.js";

// After a longer gap, another replica or release may have created machines that the file does not hold.
const TRUSTED_FOR_MS = 10 * 60_000;
const SAVE_EVERY_MS = 60_000;

const source = z.object({ path: z.string().optional(), pool: z.string().optional(), volume: z.string().optional() });
const domainSchema = z.object({
  id: z.string(),
  name: z.string(),
  mark: z
    .object({ owner: z.string(), group: z.string(), name: z.string(), pool: z.string(), ip: z.string().optional() })
    .optional(),
  memoryMib: z.number(),
  disks: z.array(source.extend({ boots: z.boolean(), exclusive: z.boolean(), backing: z.array(source) })),
});
const fileSchema = z.object({ savedAt: z.number(), hosts: z.record(z.string(), z.array(domainSchema)) });

/** The domains that each host had when it last answered. A file carries them over a reload or a restart. */
export class LastSeen {
  readonly #writes = new SerialQueue();
  #saved = { hosts: "", at: -Infinity };

  private constructor(
    private readonly byUri: Map<string, readonly DomainDefinition[]>,
    private readonly opened: OpenContext,
    private readonly clock: Clock,
  ) {}

  /** Without a recent file nothing is known, which is safe: a silent host then fails every call. */
  static async open(opened: OpenContext, clock = systemClock): Promise<LastSeen> {
    const file = await readFile(pathIn(opened), "utf8")
      .then((text) => fileSchema.parse(JSON.parse(text)))
      .catch(() => undefined);
    const isRecent = file && Math.abs(clock.wallTime() - file.savedAt) < TRUSTED_FOR_MS;
    return new LastSeen(new Map(isRecent ? Object.entries(file.hosts) : []), opened, clock);
  }

  /** Undefined if the host has never answered. */
  on(uri: string): readonly DomainDefinition[] | undefined {
    return this.byUri.get(uri);
  }

  async update(changes: Iterable<readonly [uri: string, domains: readonly DomainDefinition[]]>): Promise<void> {
    for (const [uri, domains] of changes) this.byUri.set(uri, domains);
    await this.#writes.run(() => this.#save());
  }

  async #save(): Promise<void> {
    const hosts = Object.fromEntries(this.byUri);
    const next = { hosts: JSON.stringify(hosts), at: this.clock.now() };
    if (next.hosts === this.#saved.hosts && next.at - this.#saved.at < SAVE_EVERY_MS) return;
    try {
      await writeAtomically(pathIn(this.opened), JSON.stringify({ savedAt: this.clock.wallTime(), hosts }));
      this.#saved = next;
    } catch (error) {
      this.opened.log.warn({ error: messageOf(error) }, "cannot save which domains each host has");
    }
  }
}

function pathIn({ directory }: OpenContext): string {
  return join(directory, "last-seen.json");
}
