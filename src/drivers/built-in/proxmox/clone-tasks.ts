import { z } from "zod";
import { path } from "../../kit/api-request.js";
import { TaskFailure, type Api } from "./api.js";
import { readCluster } from "./read-cluster.js";

const tasksSchema = z.array(z.object({ upid: z.string() }));

/**
 * A clone has no name until it is nearly done, and its task does not say which VM it makes. So one that was left
 * running by a timeout or a restart could be any machine, and has to end before a name is known to be absent.
 */
export class CloneTasks {
  readonly #watched = new Set<string | undefined>();

  constructor(private readonly tokenId: string) {}

  /** Waits for a clone whose machine the caller knows, which spares other calls from waiting for it. */
  async watch(api: Api, upid: string | undefined): Promise<void> {
    this.#watched.add(upid);
    try {
      await api.awaitTask(upid);
    } finally {
      this.#watched.delete(upid);
    }
  }

  async awaitStrays(api: Api): Promise<void> {
    const { nodes } = await readCluster(api);
    const query = { source: "active", typefilter: "qmclone", limit: 1000 };
    for (const { name } of nodes.filter(({ answers }) => answers)) {
      for (const { upid } of await api.get(tasksSchema, path`/nodes/${name}/tasks`, query)) {
        if (!upid.endsWith(`:${this.tokenId}:`) || this.#watched.has(upid)) continue;
        await api.awaitTask(upid).catch((error: unknown) => {
          if (!(error instanceof TaskFailure)) throw error;
        });
      }
    }
  }
}
