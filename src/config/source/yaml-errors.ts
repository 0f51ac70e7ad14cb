import type { ErrorCode, YAMLError } from "yaml";

const QUOTE_IT = "put the value in quotes";
const CHECK_LINE = "check this line and the one above for a missing colon, comma, quote or bracket";

const CAUSES: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: "a tab is used to indent; use spaces",
  BAD_INDENT: "the indentation does not line up, or a bracket above is not closed",
  BAD_DQ_ESCAPE: "a backslash in double quotes starts an escape; use single quotes, or write it twice",
  BAD_SCALAR_START: `a value cannot start with this character; ${QUOTE_IT}`,
  BAD_ALIAS: `* and & must be followed by a name; if this is text, ${QUOTE_IT}`,
  TAG_RESOLVE_FAILED: `! starts a tag, and this one is not supported; if this is text, ${QUOTE_IT}`,
  BLOCK_AS_IMPLICIT_KEY: `a value holds ": ", or the next line is indented too far; ${QUOTE_IT} or line the keys up`,
  MULTILINE_IMPLICIT_KEY: `a key runs over several lines; ${CHECK_LINE}`,
  RESOURCE_EXHAUSTION: "it is nested too deeply",
};

// What pasting leaves behind. The parser sees only the consequences.
const TELLTALES: readonly (readonly [RegExp, string])[] = [
  [/^ *```/, "this is a Markdown fence; remove it"],
  [/(^|\s)\/[/*]/, "// and /* do not start a comment; use #"],
  [/[^\S \t]/, "this line holds a no-break space or the like; retype its spaces"],
  [/[\u2018\u2019\u201c\u201d]/, "this line holds typographic quotes; use straight ones"],
];

/** The parser's own messages are not used, because they quote the source, which may be a secret. */
export function describeYamlError({ code }: YAMLError, line: string): string {
  const cause = TELLTALES.find(([sign]) => sign.test(line))?.[1] ?? CAUSES[code] ?? CHECK_LINE;
  return `not valid YAML or JSON: ${cause}`;
}
