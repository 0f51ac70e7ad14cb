// A quote inside a string is escaped, so this can start only at a real key. The list has no list in it.
const MANAGED_FIELDS = /,"managedFields":\[[^"[\]]*(?:"[^"\\]*(?:\\.[^"\\]*)*"[^"[\]]*)*\]/g;

/** Parses a list or an event, less the `managedFields`: no watch reads them, and they would take a third of the time. */
export function parseWatched(json: string): unknown {
  return JSON.parse(json.replace(MANAGED_FIELDS, ""));
}
