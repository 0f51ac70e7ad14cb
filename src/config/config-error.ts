import { plural } from "../support/text.js";

const MOST_PROBLEMS_SHOWN = 200;

/** A configuration that cannot be used. Its message lists the problems, one a line, and holds no secret. */
export class ConfigError extends Error {
  override readonly name = "ConfigError";
  /** Each as `file:line:column: key: cause`, less the parts that are not known. */
  readonly problems: readonly string[];

  /** The files that the configuration names, as far as it was read. Mending one of them may mend it. */
  readonly files: readonly string[];

  constructor(problems: readonly string[], files: readonly string[] = []) {
    const lines = problems.slice(0, MOST_PROBLEMS_SHOWN);
    if (problems.length > lines.length) lines.push(`and ${problems.length - lines.length} more`);
    super([`the configuration has ${plural(problems.length, "problem")}:`, ...lines].join("\n  "));
    this.problems = problems;
    this.files = files;
  }
}
