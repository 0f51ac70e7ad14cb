import { destination, pino, stdTimeFunctions, type DestinationStream, type Logger } from "pino";
import type { Redactor } from "./redactor.js";

export type { Logger };

export const LOG_LEVELS = ["trace", "debug", "info", "warn", "error", "silent"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

const JSON_STRING_VALUE = /"(?:[^"\\]|\\.)*"(:)?/g;

/** JSON lines on standard error. Every string passes the redactor, whoever logged it. */
export function createLogger(
  level: LogLevel,
  redactor: Redactor,
  output: DestinationStream = destination({ fd: 2, sync: true }),
): Logger {
  // Value by value, so that a secret which looks like a key or a number cannot break the line's JSON.
  const redactValues = (line: string): string =>
    line.replace(JSON_STRING_VALUE, (token, isKey) =>
      isKey ? token : JSON.stringify(redactor.redact(JSON.parse(token) as string)),
    );
  return pino(
    {
      level,
      base: undefined,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      hooks: { streamWrite: redactValues },
    },
    output,
  );
}
