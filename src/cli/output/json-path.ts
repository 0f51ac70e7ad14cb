import { jsonpath, type JSONValue } from "json-p3";

type Selector = (value: unknown) => unknown[];
type Render = (value: unknown) => string;

// Text, or an action in braces, whose quoted parts may hold braces of their own.
const PIECE = /([^{]+)|\{((?:"(?:[^"\\]|\\.)*"|'[^']*'|[^"'{}])*)\}|\{/g;

/** A path as kubectl takes it: `.groups[*].id`, with or without a first `$` or `@`, and `\.` for a dot in a key. */
export function compilePath(text: string): Selector {
  const steps = text
    .trim()
    .replace(/^[$@]|^\.$/, "")
    .replace(/^(?=\w)/, ".")
    .replace(/\.((?:[\w/-]+\\\.)+[\w/-]+)/g, (_, key: string) => `['${key.replaceAll("\\", "")}']`);
  const query = jsonpath.compile(`$${steps}`);
  return (value) => query.query(value as JSONValue).values();
}

/** kubectl's JSONPath template: text, `{PATH}`, `{"text"}` and `{range PATH}...{end}`. It throws if that is malformed. */
export function compileTemplate(template: string, show: (value: unknown) => string): Render {
  const pieces = template.matchAll(PIECE);
  function block(inRange: boolean): Render {
    const parts: Render[] = [];
    const whole: Render = (value) => parts.map((part) => part(value)).join("");
    for (let next = pieces.next(); !next.done; next = pieces.next()) {
      const [, text, braced] = next.value;
      const action = braced?.trim();
      if (action === "end" && inRange) return whole;
      parts.push(text === undefined ? compileAction(action) : () => text);
    }
    if (inRange) throw new Error("a {range} has no {end}");
    return whole;
  }
  function compileAction(action: string | undefined): Render {
    if (action === undefined) throw new Error("a { is not closed");
    if (action === "end") throw new Error("an {end} has no {range}");
    if (/^["']/.test(action)) {
      const text = JSON.parse(action.startsWith("'") ? `"${action.slice(1, -1)}"` : action) as string;
      return () => text;
    }
    const select = compilePath(action.replace(/^range\s/, ""));
    if (!/^range\s/.test(action)) return (value) => select(value).map(show).join(" ");
    const body = block(true);
    return (value) => select(value).map(body).join("");
  }
  return block(false);
}
