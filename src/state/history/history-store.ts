/** `history` is of the service as a whole, and `history.ID` of one group. */
export type DocumentName = "costs" | "history" | `history.${string}`;

/**
 * Keeps what only people read: the history and the daily totals. It is apart from the groups' state, so that scaling
 * neither waits for it nor fails with it. Calls never overlap, and a document is read before it is written.
 */
export interface HistoryStore {
  /** The file or ConfigMap, for messages. */
  placeOf(name: DocumentName): string;
  read(name: DocumentName, signal: AbortSignal): Promise<string | undefined>;
  /** Replaces the document, whole or not at all. */
  write(name: DocumentName, text: string, signal: AbortSignal): Promise<void>;
}

export function documentNamesOf(groupIds: readonly string[]): DocumentName[] {
  return ["costs", "history", ...groupIds.map((id) => `history.${id}` as const)];
}
