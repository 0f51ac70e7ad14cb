import { createReadStream } from "node:fs";
import { messageOf } from "./text.js";

/** The most that a ConfigMap or a Secret can hold. */
const USUAL_LIMIT_MIB = 1;

/** Stands in the text for bytes that could not be decoded. They do no harm in a comment. */
export const UNDECODABLE = "\uFFFD";

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: "there is no such file",
  ENOTDIR: "there is no such file",
  EISDIR: "it is a directory, not a file",
  EACCES: "permission denied",
};

/** Reads UTF-8 or UTF-16, with or without a byte order mark. What it throws has the bare cause as its message. */
export async function readText(file: string | AsyncIterable<Buffer>, limitMiB = USUAL_LIMIT_MIB): Promise<string> {
  const maxBytes = limitMiB * 2 ** 20;
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    // A bounded read, because a pipe or a device has no size to ask for.
    for await (const chunk of typeof file === "string" ? (createReadStream(file) as AsyncIterable<Buffer>) : file) {
      chunks.push(chunk);
      if ((size += chunk.length) > maxBytes) break;
    }
  } catch (error) {
    throw new Error(CAUSES[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error), { cause: error });
  }
  if (size > maxBytes) throw new Error(`it is larger than the limit of ${limitMiB} MiB`);
  const bytes = Buffer.concat(chunks);
  const text = new TextDecoder(encodingOf(bytes)).decode(bytes);
  if (text.includes("\0")) throw new Error("it is not text in UTF-8 or UTF-16; save it as UTF-8");
  return text;
}

export function withUnixLineEnds(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || first === 0) return "utf-16be";
  return "utf-8";
}

/** Words a failure of `readText`. */
export function cannotRead(file: string, error: unknown): string {
  // A key or a script that was pasted in place of its path must not be shown.
  if (/\n|-----BEGIN|[\w+]{100}/.test(file)) return "must be the path of a file, not its contents";
  return `cannot read ${file}: ${messageOf(error)}`;
}
