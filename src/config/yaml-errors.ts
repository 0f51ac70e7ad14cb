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

/** Goes by the code alone, because the parser's own messages quote the source, which may be a secret. */
export function describeYamlError({ code }: YAMLError): string {
  return `not valid YAML or JSON: ${CAUSES[code] ?? CHECK_LINE}`;
}
