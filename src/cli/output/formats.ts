import { stringify } from "yaml";
import { messageOf, plainText } from "../../support/text.js";
import { compilePath, compileTemplate } from "./json-path.js";
import { renderTable } from "./table.js";
import { UsageError } from "../usage-error.js";

const FORMATS = ["table", "wide", "json", "yaml", "name", "jsonpath=TEMPLATE", "custom-columns=HEADER:PATH,..."];
// JSON and YAML leave these as they are, and terminals act on them.
const C1_AND_DIRECTION_MARKS = /[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

/** How one command's answer is shown. The other formats need nothing but the answer itself. */
export interface Views<Value> {
  table(value: Value, options: { readonly wide: boolean; readonly coloured: boolean }): string;
  /** For `name`: one `kind/name` for each thing. */
  names(value: Value): readonly string[];
  /** For `custom-columns`: what each row is about. */
  rows(value: Value): readonly unknown[];
  /** Formats that only this command has, such as `csv`. */
  readonly more?: Readonly<Record<string, (value: Value) => string>>;
}

export interface OutputFlags {
  readonly output?: string;
  /** False with `--no-headers`. */
  readonly headers?: boolean;
}

export interface Format<Value> {
  /** Without its argument. */
  readonly name: string;
  render(value: Value): string;
}

/** Reads the value of `-o` as kubectl does. A bad one is thrown as a UsageError, so call this before connecting. */
export function outputFormat<Value>(
  { output, headers = true }: OutputFlags,
  views: Views<Value>,
  { coloured = false, streamed = false } = {},
): Format<Value> {
  // `-o=json` arrives with its equals sign.
  const [, word = "", argument] = /^=?([^=]*)(?:=(.*))?$/s.exec(output ?? "table") ?? [];
  const name = word.toLowerCase();
  if (!headers && (name === "table" || name === "wide" || name === "csv")) {
    throw new UsageError("--no-headers goes with -o custom-columns=HEADER:PATH,..., which prints a single table");
  }
  const plain: Record<string, (value: Value) => string> = {
    table: (value) => views.table(value, { wide: false, coloured }),
    wide: (value) => views.table(value, { wide: true, coloured }),
    json: (value) => `${safeJson(value, streamed ? 0 : 2)}\n`,
    yaml: (value) => (streamed ? "---\n" : "") + safeYaml(value),
    name: (value) =>
      views
        .names(value)
        .map((each) => `${plainText(each)}\n`)
        .join(""),
    ...views.more,
  };
  const render = argument === undefined && Object.hasOwn(plain, name) ? plain[name] : undefined;
  if (render) return { name, render };
  try {
    if (argument && name === "jsonpath") return { name, render: compileTemplate(argument, showValue) };
    if (argument && name === "custom-columns") {
      const table = customColumns(argument, views, coloured);
      return { name, render: headers ? table : (value) => table(value).replace(/^.*\n/, "") };
    }
  } catch (error) {
    throw new UsageError(plainText(`--output ${name} cannot be read: ${messageOf(error)}`));
  }
  throw new UsageError(`--output must be one of: ${[...FORMATS, ...Object.keys(views.more ?? {})].join(", ")}`);
}

function customColumns<Value>(spec: string, views: Views<Value>, coloured: boolean): (value: Value) => string {
  const columns = spec.split(",").map((column) => {
    const [, header, path] = /^([^:]+):\{?(.+?)\}?$/s.exec(column) ?? [];
    if (!header || !path) throw new Error(`write each column as HEADER:PATH, such as GROUP:.id, not as "${column}"`);
    return { header, select: compilePath(path) };
  });
  const cellsOf = (row: unknown): string[] =>
    columns.map(({ select }) => select(row).map(showValue).join(",") || "<none>");
  return (value) =>
    renderTable(
      columns.map(({ header }) => header),
      views.rows(value).map(cellsOf),
      coloured,
    );
}

function showValue(value: unknown): string {
  if (value === undefined) return "";
  return typeof value === "string" ? plainText(value, value.length) : safeJson(value, 0);
}

function escape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

function safeJson(value: unknown, indent: number): string {
  return JSON.stringify(value, undefined, indent).replace(C1_AND_DIRECTION_MARKS, escape);
}

/** Quoted throughout: only there can a character be escaped, and no reader takes "True" or a time for anything but text. */
function safeYaml(value: unknown): string {
  const style = { defaultStringType: "QUOTE_DOUBLE", defaultKeyType: "PLAIN", doubleQuotedAsJSON: true } as const;
  return stringify(value, { ...style, aliasDuplicateObjects: false }).replace(C1_AND_DIRECTION_MARKS, escape);
}
