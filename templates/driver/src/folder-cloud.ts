import { randomUUID } from "node:crypto";
import { link, mkdir, readdir, readFile, rm, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";

export interface Server {
  name: string;
  id: string;
  size: string;
  status: "booting" | "active";
  tags: Record<string, string>;
  ip?: string;
}

/** Stands in for your backend's client: a server is a JSON file. Delete this once the driver calls the real one. */
export class FolderCloud {
  constructor(private readonly folder: string) {}

  async servers(signal: AbortSignal): Promise<Server[]> {
    const files = (await readdir(this.folder).catch(ignore("ENOENT"))) ?? [];
    const names = files.filter((file) => file.endsWith(".json")).map((file) => file.slice(0, -".json".length));
    const servers = await Promise.all(names.map((name) => this.find(name, signal)));
    return servers.filter((server) => server !== undefined);
  }

  async find(name: string, signal: AbortSignal): Promise<Server | undefined> {
    const text = await readFile(this.path(name), { encoding: "utf8", signal }).catch(ignore("ENOENT"));
    return text === undefined ? undefined : (JSON.parse(text) as Server);
  }

  /** Names are unique, so this does nothing if the name is taken. A file has no use for the user data. */
  async launch(
    { name, size, tags, ip }: Pick<Server, "name" | "size" | "tags" | "ip"> & { userData?: string },
    signal: AbortSignal,
  ): Promise<void> {
    const server: Server = { name, id: randomUUID(), size, status: "active", tags, ip };
    const draft = join(this.folder, `${server.id}.draft`);
    await mkdir(this.folder, { recursive: true });
    try {
      await writeFile(draft, JSON.stringify(server), { signal });
      await link(draft, this.path(name)).catch(ignore("EEXIST"));
    } finally {
      await rm(draft, { force: true });
    }
  }

  /** The file's time stands for the last boot. */
  async reset(name: string, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    await utimes(this.path(name), new Date(), new Date());
  }

  async destroy(name: string, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    await rm(this.path(name), { force: true });
  }

  private path(name: string): string {
    return join(this.folder, `${encodeURIComponent(name)}.json`);
  }
}

function ignore(code: string): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (error.code !== code) throw error;
    return undefined;
  };
}
