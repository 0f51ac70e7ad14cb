import type { Redactor } from "../support/redactor.js";
import { plainText, plural } from "../support/text.js";
import type { Result } from "./result.js";

const LONGEST_TEXT = 2000;

/** The results of each check, by its name. */
export type Report = Readonly<Record<string, readonly Result[]>>;

export function hasFindings(report: Report): boolean {
  return Object.values(report).some((results) => results.some((result) => "fix" in result));
}

/** Much of the text comes from drivers and the cluster, so all of it is cleaned here. */
export function renderReport(report: Report, redactor: Redactor): string {
  const clean = (text: string): string => plainText(redactor.redact(text), LONGEST_TEXT);
  const width = Math.max(...Object.keys(report).map((name) => name.length));
  const lines = Object.entries(report).flatMap(([name, results]) =>
    results.flatMap((result) => {
      const head = `${result.status.padEnd("problem".length)}  ${name.padEnd(width)}  `;
      return [
        head + clean(result.text),
        ...("fix" in result ? [`${" ".repeat(head.length)}fix: ${clean(result.fix)}`] : []),
      ];
    }),
  );
  const all = Object.values(report).flat();
  const count = (wanted: Result["status"]): number => all.filter(({ status }) => status === wanted).length;
  const summary = `${plural(count("problem"), "problem")}, ${plural(count("warning"), "warning")}, ${count("skipped")} skipped`;
  return [...lines, "", `${summary}. Nothing was changed.`, ""].join("\n");
}
