import { stripVTControlCharacters } from "node:util";

/** Makes untrusted text fit for one line anywhere: no escape codes, controls or direction marks, and capped. */
export function plainText(text: string, maxLength = 500): string {
  const line = stripVTControlCharacters(text.slice(0, maxLength * 8))
    .replace(/[\p{Cc}\p{Cf}\p{Cs}\s]+/gu, " ")
    .trim();
  if (line.length <= maxLength) return line;
  return `${line.slice(0, maxLength - 3).replace(/\p{Cs}$/u, "")}...`;
}

/** The message of anything that was thrown. */
export function messageOf(error: unknown): string {
  if (typeof error !== "object" || error === null) return String(error);
  const { message, code } = error as { message?: unknown; code?: unknown };
  if (typeof message === "string" && message !== "") return message;
  // A refused connection to a name with several addresses has a code and no message.
  return typeof code === "string" ? code : "an error with no message";
}

/** "1 pod", "2 pods". */
export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** "a, b, c and 2 more". */
export function someOf(names: readonly string[], shown = 3): string {
  return names.slice(0, shown).join(", ") + (names.length > shown ? ` and ${names.length - shown} more` : "");
}
