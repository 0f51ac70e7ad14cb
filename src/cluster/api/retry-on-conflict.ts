import { hasStatus } from "./kube-error.js";

const ATTEMPTS = 10;

/** Repeats a read-modify-write that lost to another writer. */
export async function retryOnConflict<T>(readModifyWrite: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await readModifyWrite();
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === ATTEMPTS) throw error;
    }
  }
}
