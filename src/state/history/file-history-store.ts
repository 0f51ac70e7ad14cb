import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { makeDurableDirectory, removeLeftovers, writeAtomically } from "../../support/write-atomically.js";
import type { DocumentName, HistoryStore } from "./history-store.js";

/** Keeps each document in `<stateDirectory>/history/<name>.json`, under the lock of the state store. */
export function fileHistoryStore(stateDirectory: string): HistoryStore {
  const directory = join(stateDirectory, "history");
  const pathOf = (name: DocumentName): string => join(directory, `${name}.json`);
  let isSwept = false;
  return {
    placeOf: (name) => `the file ${pathOf(name)}`,
    read: (name, signal) =>
      readFile(pathOf(name), { encoding: "utf8", signal }).catch((error: NodeJS.ErrnoException) => {
        if (error.code === "ENOENT") return undefined;
        throw error;
      }),
    async write(name, text) {
      await makeDurableDirectory(directory);
      if (!isSwept) await removeLeftovers(directory);
      isSwept = true;
      await writeAtomically(pathOf(name), text);
    },
  };
}
