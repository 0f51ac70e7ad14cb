import { createLogger } from "../../src/support/log.js";
import { Redactor } from "../../src/support/redactor.js";

export const silentLog = createLogger("silent", new Redactor());

/** A logger whose lines can be read back, parsed. */
export function recordingLog(redactor = new Redactor()) {
  const lines: Record<string, unknown>[] = [];
  return { lines, log: createLogger("debug", redactor, { write: (line) => void lines.push(JSON.parse(line)) }) };
}
