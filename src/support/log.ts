import { destination, pino, stdTimeFunctions, type DestinationStream, type Logger } from "pino";
import type { Redactor } from "./redactor.js";
import { messageOf } from "./text.js";

export type { Logger };

export const LOG_LEVELS = ["trace", "debug", "info", "warn", "error", "silent"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

// Room for a refused configuration with all of its problems.
const LONGEST_VALUE = 2 ** 16;

/** JSON lines on standard error. Every string passes the redactor, whoever logged it, and is cut if it is very long. */
export function createLogger(level: LogLevel, redactor: Redactor, output = standardError()): Logger {
  // Value by value, so that a secret which looks like a key or a number cannot break the line's JSON.
  const clean = (_key: string, value: unknown): unknown => {
    if (typeof value !== "string") return value;
    const text = redactor.redact(value);
    return text.length <= LONGEST_VALUE ? text : `${text.slice(0, LONGEST_VALUE)}... (cut from ${text.length})`;
  };
  return pino(
    {
      level,
      base: undefined,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      // A driver may log an error as it caught it, and its message would be left out of the JSON.
      serializers: { error: (error: unknown) => (error instanceof Error ? messageOf(error) : error) },
      hooks: { streamWrite: (line) => `${JSON.stringify(JSON.parse(line), clean)}\n` },
    },
    output,
  );
}

/** A line that cannot be written, as on a full disk, is lost. A stream that has failed would keep them all in memory. */
function standardError(): DestinationStream {
  const open = (): DestinationStream => destination({ fd: 2, sync: true }).on("error", () => (stream = open()));
  let stream = open();
  return { write: (line) => stream.write(line) };
}
