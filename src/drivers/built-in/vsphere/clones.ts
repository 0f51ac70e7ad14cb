import { elementsAt, textAt } from "../../kit/xml.js";
import { hasEnded, type Api } from "./api.js";
import { Fault, type SoapCall } from "./soap.js";

/**
 * A VM cannot be found while it is being cloned, and its task does not say what it will be called. So before a name
 * counts as free, every clone of the template must have ended that this process is not running for another name.
 */
export class Clones {
  readonly #watched = new Set<string>();

  /** Gives the fault, if vCenter has said that the clone failed. Throws if its outcome is unknown. */
  async run(api: Api, call: SoapCall): Promise<Fault | undefined> {
    try {
      const task = await api.startTask(call);
      this.#watched.add(task.id);
      await api.awaitTask(task, call.method).finally(() => this.#watched.delete(task.id));
      return undefined;
    } catch (error) {
      return keepFault(error);
    }
  }

  /** Waits for the clones that an aborted call, an earlier process or someone else began. */
  async awaitStrays(api: Api, inventoryPath: string): Promise<void> {
    const [template] = await api.search("FindByInventoryPath", { inventoryPath });
    if (template?.type !== "VirtualMachine") return;
    for (const { reference: task, properties } of await api.recentTasksOf(template)) {
      const [info = {}] = elementsAt(properties, "info");
      const isClone = /clone/i.test(textAt(info, "descriptionId/#text") ?? "");
      if (!isClone || hasEnded(info) || this.#watched.has(task.id)) continue;
      await api.awaitTask(task, "an earlier clone").catch(keepFault);
    }
  }
}

function keepFault(error: unknown): Fault {
  if (error instanceof Fault) return error;
  throw error;
}
