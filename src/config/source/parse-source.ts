import { isAlias, isMap, isNode, isScalar, isSeq, Lexer, LineCounter, parseAllDocuments, visit } from "yaml";
import type { Alias, Document, Node, Scalar, SchemaOptions, YAMLMap } from "yaml";
import { plainText } from "../../support/text.js";
import { ConfigError } from "../config-error.js";
import { formatKeyPath, type KeyPath } from "../key-path.js";
import { UNDECODABLE, withUnixLineEnds } from "../../support/read-text.js";
import type { Source } from "../reading.js";
import { describeYamlError } from "./yaml-errors.js";

const MAX_VALUES = 200_000;
const MAX_EXPANDED_TEXT = 16 * 2 ** 20;
const MAX_DEPTH = 64;
// Each value is noted under all the keys above it. This much of that is free, and the rest counts as expanded text.
const ORDINARY_PATH_LENGTH = 200;
// One slip throws the parser off for many lines.
const MOST_SYNTAX_ERRORS = 5;

const DIALECTS = {
  standard: { schema: "core" },
  // YAML 1.1, in which `no` is false and `0755` is octal, less its times and dates.
  helm: {
    schema: "yaml-1.1",
    customTags: (tags) =>
      tags.filter((tag) => typeof tag === "string" || !(tag.format === "TIME" || tag.tag.endsWith(":timestamp"))),
  },
} satisfies Record<string, SchemaOptions>;

/** Parses YAML, and so JSON. A key with nothing after it gets the value `undefined`. */
export function parseSource(file: string, rawText: string, dialect: keyof typeof DIALECTS = "standard"): Source {
  const text = withUnixLineEnds(rawText);
  // Not left to the parser, which misses line ends after a syntax error.
  const lineCounter = new LineCounter();
  lineCounter.addNewLine(0);
  for (const { index } of text.matchAll(/\n/g)) lineCounter.addNewLine(index + 1);
  const placeOf = (offset: number): string => {
    const { line, col } = lineCounter.linePos(offset);
    return `${plainText(file)}:${line}:${col}`;
  };
  if (holdsTooManyValues(text))
    throw new ConfigError([`${plainText(file)}: passes the limit of 200,000 keys and values`]);
  const document = parseOneDocument(text, DIALECTS[dialect], lineCounter, placeOf);
  // To Helm, an empty file overrides nothing.
  if (!document && dialect === "helm") return parseSource(file, "{}", dialect);
  if (!document) throw new ConfigError([`${placeOf(0)}: the file is empty; it needs clusterName, drivers and groups`]);
  const expansion = new Expansion(document, placeOf);
  const value = expansion.expand(document.contents, [], 0);
  const offsetOf = (path: KeyPath): number =>
    expansion.offsets.get(JSON.stringify(path)) ?? (path.length > 0 ? offsetOf(path.slice(0, -1)) : 0);
  return {
    value,
    problems: expansion.problems,
    locate: (path) => ({ offset: offsetOf(path), place: placeOf(offsetOf(path)) }),
    spellingOf: (path) => expansion.spellings.get(JSON.stringify(path)),
  };
}

/** Counts the marks that each bring a value, which takes a fraction of the time that parsing them would. */
function holdsTooManyValues(text: string): boolean {
  let values = 0;
  for (const token of new Lexer().lex(text)) {
    if (token.length === 1 && "-?:,[{".includes(token) && ++values > MAX_VALUES) return true;
  }
  return false;
}

function parseOneDocument(
  text: string,
  dialect: SchemaOptions,
  lineCounter: LineCounter,
  placeOf: (offset: number) => string,
): Document | undefined {
  // The library's own check for duplicate keys takes quadratic time.
  const options = { ...dialect, resolveKnownTags: false, uniqueKeys: false, prettyErrors: false };
  const documents = parseAllDocuments(text, options);
  const errors = documents.flatMap((document) => [
    ...document.errors,
    ...document.warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED"),
  ]);
  if (errors.length > 0) {
    const byLine = new Map<number, string>();
    for (const error of errors.sort((a, b) => a.pos[0] - b.pos[0])) {
      const { line } = lineCounter.linePos(error.pos[0]);
      if (byLine.has(line)) continue;
      const lineText = text.slice(lineCounter.lineStarts[line - 1], lineCounter.lineStarts[line]).replace(/\n$/, "");
      byLine.set(line, `${placeOf(error.pos[0])}: ${describeYamlError(error, lineText)}`);
      if (byLine.size === MOST_SYNTAX_ERRORS) break;
    }
    throw new ConfigError([...byLine.values()]);
  }
  const [first, second] = documents.filter(({ contents }) => !isBlank(contents));
  if (second) {
    throw new ConfigError([`${placeOf(second.range[0])}: a second YAML document starts here; keep only one`]);
  }
  return first;
}

function isBlank(node: unknown): boolean {
  return node === null || (isScalar(node) && node.value === null && node.source === "");
}

function startOf(node: unknown): number {
  return (isNode(node) ? node.range?.[0] : undefined) ?? 0;
}

interface Entry {
  readonly key: Node;
  readonly value: unknown;
}

/** Turns the syntax tree into plain values, with aliases and merge keys expanded within the limits. */
class Expansion {
  readonly offsets = new Map<string, number>();
  readonly spellings = new Map<string, string>();
  readonly problems: { offset: number; text: string }[] = [];
  readonly #targets = new Map<Alias, Node | undefined>();
  readonly #placeOf: (offset: number) => string;
  readonly #reported = new Set<unknown>();
  #values = 0;
  #textLength = 0;

  constructor(document: Document, placeOf: (offset: number) => string) {
    this.#placeOf = placeOf;
    const anchors = new Map<string, Node>();
    visit(document, {
      Node: (_, node, ancestors) => {
        // Each level of a map is two ancestors: the map and the pair.
        if (ancestors.length > 2 * MAX_DEPTH + 2) this.#refuseDepth(node);
        if (isAlias(node)) this.#targets.set(node, anchors.get(node.source));
        else if (node.anchor) anchors.set(node.anchor, node);
      },
    });
  }

  expand(nodeOrAlias: unknown, path: KeyPath, depth: number): unknown {
    const node = this.#enter(nodeOrAlias, depth);
    const child = (key: string | number, at: unknown, value: unknown): unknown => {
      const id = JSON.stringify([...path, key]);
      this.#textLength += Math.max(id.length - ORDINARY_PATH_LENGTH, 0);
      this.offsets.set(id, startOf(at));
      return this.expand(value, [...path, key], depth + 1);
    };
    if (isSeq(node)) return node.items.map((item, index) => child(index, item, item));
    if (isMap(node)) {
      const entries = [...this.#entriesOf(node, path, depth)];
      return Object.fromEntries(entries.map(([name, { key, value }]) => [name, child(name, key, value)]));
    }
    return isScalar(node) && !isBlank(node) ? this.#scalar(node, path) : undefined;
  }

  #scalar(node: Scalar, path: KeyPath): unknown {
    const { value, source = "" } = node;
    if (typeof value !== "string") this.spellings.set(JSON.stringify(path), source);
    else if (value.includes(UNDECODABLE)) this.#report(node, path, "is not valid UTF-8; save the file as UTF-8");
    return value;
  }

  #entriesOf(map: YAMLMap, path: KeyPath, depth: number): Map<string, Entry> {
    const entries = new Map<string, Entry>();
    const ownKeys = new Map<string, Node>();
    for (const pair of map.items) {
      const key = this.#enter(pair.key, depth);
      if (!isScalar(key)) {
        this.#report(pair.key, path, "has a key that is not text; put a value that starts with {{ in quotes");
        continue;
      }
      const name = key.source ?? "";
      const earlier = ownKeys.get(name);
      if (key.type === "PLAIN" && /^\/[/*]/.test(name)) {
        this.#report(key, path, "// and /* do not start a comment; use #");
      } else if (pair.value === null) {
        this.#report(key, path, "has an entry with no value; put a space after a colon, and quote text with a comma");
      } else if (name === "<<") {
        for (const [merged, entry] of this.#merged(pair.value, path, depth + 1)) {
          if (!entries.has(merged)) entries.set(merged, entry);
        }
      } else if (name === "__proto__") {
        this.#report(key, [...path, name], "cannot be used as a key");
      } else if (earlier) {
        this.#report(key, [...path, name], `is a duplicate key; the first is at ${this.#placeOf(startOf(earlier))}`);
      } else {
        ownKeys.set(name, key);
        entries.set(name, { key, value: pair.value });
      }
    }
    return entries;
  }

  #merged(nodeOrAlias: unknown, path: KeyPath, depth: number): [string, Entry][] {
    const node = this.#enter(nodeOrAlias, depth);
    if (isSeq(node)) return node.items.flatMap((item) => this.#merged(item, path, depth + 1));
    if (isMap(node)) return [...this.#entriesOf(node, path, depth)];
    this.#report(nodeOrAlias, path, "the merge key << takes a map, or a list of maps");
    return [];
  }

  /** Follows an alias, and counts the node against the limits. */
  #enter(nodeOrAlias: unknown, depth: number): unknown {
    const node = isAlias(nodeOrAlias) ? this.#targets.get(nodeOrAlias) : nodeOrAlias;
    if (node === undefined) {
      this.#refuse(nodeOrAlias, "* starts an alias, and no anchor above has this name; if this is text, quote it");
    }
    if (depth > MAX_DEPTH) this.#refuseDepth(nodeOrAlias);
    this.#textLength += isScalar(node) ? (node.source?.length ?? 0) : 0;
    if (++this.#values > MAX_VALUES || this.#textLength > MAX_EXPANDED_TEXT) {
      this.#refuse(
        nodeOrAlias,
        "with aliases expanded, the file passes the limit of 200,000 keys and values, or 16 MiB",
      );
    }
    return node;
  }

  #refuseDepth(node: unknown): never {
    this.#refuse(node, `nested deeper than the limit of ${MAX_DEPTH} levels, or an alias refers to itself`);
  }

  #refuse(node: unknown, message: string): never {
    throw new ConfigError([`${this.#placeOf(startOf(node))}: ${message}`]);
  }

  #report(node: unknown, path: KeyPath, message: string): void {
    if (this.#reported.has(node)) return;
    this.#reported.add(node);
    const offset = startOf(node);
    const parts = [this.#placeOf(offset), formatKeyPath(path), message];
    this.problems.push({ offset, text: parts.filter(Boolean).join(": ") });
  }
}
