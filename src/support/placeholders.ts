import { suggestion } from "./suggestion.js";

const PLACEHOLDER = /\{\{\s*kubellows\.(\w+)\s*\}\}/g;
// Wider than a placeholder, so that a near miss is an error and does not reach a machine as it stands.
const ATTEMPT = /\{\{-?\s*\.?kubellows\.([\w-]{0,40})(?:\s*\}\})?/gi;

/** What is wrong with a template's `{{ kubellows.NAME }}` placeholders. It quotes nothing but their names. */
export function problemsInPlaceholders(text: string, variables: readonly string[]): string[] {
  return text.split("\n").flatMap((line, index) =>
    [...line.matchAll(ATTEMPT)].flatMap(([attempt, name = ""]) => {
      const where = `line ${index + 1} of the template`;
      if (!variables.includes(name)) {
        return [`${where}: unknown variable kubellows.${name}${suggestion(name, variables)}`];
      }
      return attempt.match(PLACEHOLDER) ? [] : [`${where}: write exactly {{ kubellows.${name} }}, with no filter`];
    }),
  );
}

export function variablesIn(text: string): Set<string> {
  return new Set([...text.matchAll(PLACEHOLDER)].map(([, name = ""]) => name));
}

export function fillPlaceholders(text: string, valueOf: (variable: string) => string): string {
  return text.replace(PLACEHOLDER, (_, variable: string) => valueOf(variable));
}
