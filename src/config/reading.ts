import { Redactor } from "../support/redactor.js";
import { plainText } from "../support/text.js";
import { ConfigError } from "./config-error.js";
import { formatKeyPath, valueAt, type KeyPath } from "./key-path.js";

/** A configuration before validation, and where its parts were written. */
export interface Source {
  readonly value: unknown;
  /** The keys above it in its file, for messages. */
  readonly prefix?: KeyPath;
  /** What was wrong with the text, though it could still be read. */
  readonly problems: readonly { readonly offset: number; readonly text: string }[];
  /** Where the key is or, if it is missing, its nearest parent. `place` is `file:line:column`. */
  locate(path: KeyPath): { readonly offset: number; readonly place: string };
  /** How a number or a boolean was written: `1.10`, not 1.1. */
  spellingOf(path: KeyPath): string | undefined;
}

/** How the place where a configuration is checked differs from the one where it will run. */
export interface Surroundings {
  readonly env?: NodeJS.ProcessEnv;
  /** Asked of each variable or file that is missing. If it may be, what depends on its contents is not checked. */
  readonly mayLack?: (reference: { readonly env: string } | { readonly file: string }) => boolean;
}

/** Stands for a `{ file }` or `{ env }` once it has been read, so that two readings differ if its text does. */
export class Referenced {
  constructor(
    readonly reference: object,
    readonly digest: string,
  ) {}
}

interface Finding {
  readonly path: KeyPath;
  readonly message: string;
}

/** Gathers what one pass over a configuration finds, so that all of its problems are reported together. */
export class Reading {
  readonly source: Source;
  /** Relative paths start here. */
  readonly directory: string;
  readonly secrets = new Set<string>();
  readonly files = new Set<string>();
  readonly references: [KeyPath, Referenced][] = [];
  readonly #errors: Finding[] = [];
  readonly #warnings: Finding[] = [];

  constructor(
    source: Source,
    directory: string,
    readonly surroundings: Surroundings = {},
  ) {
    this.source = source;
    this.directory = directory;
  }

  error(path: KeyPath, message: string): void {
    this.#errors.push({ path, message });
  }

  warn(path: KeyPath, message: string): void {
    this.#warnings.push({ path, message });
  }

  /** Whether an error has been found in this key or under it. */
  hasErrorAt(path: KeyPath): boolean {
    return this.#errors.some((error) => path.every((key, index) => error.path[index] === key));
  }

  /** Whether the key was given a value, valid or not. */
  isSet(...path: KeyPath): boolean {
    return (valueAt(this.source.value, path) ?? undefined) !== undefined;
  }

  /** Whether the key was written, even with nothing after it. */
  isWritten(parent: KeyPath, key: string): boolean {
    return Object.hasOwn(valueAt(this.source.value, parent) ?? {}, key);
  }

  /** Throws the problems in the order of the file. If there are none, it returns the warnings. */
  conclude(): string[] {
    const problems = [...this.source.problems, ...this.#errors.map((finding) => this.#describe(finding))];
    const inOrder = (lines: Source["problems"]): string[] => [
      ...new Set(lines.toSorted((a, b) => a.offset - b.offset).map(({ text }) => text)),
    ];
    if (problems.length > 0) throw new ConfigError(inOrder(problems), [...this.files]);
    return inOrder(this.#warnings.map((finding) => this.#describe(finding)));
  }

  /** For messages that come from a driver's code, which may quote the values that it was given. */
  redactor(): Redactor {
    return new Redactor(this.secrets);
  }

  #describe({ path, message }: Finding): Source["problems"][number] {
    const { offset, place } = this.source.locate(path);
    return {
      offset,
      text: [place, formatKeyPath([...(this.source.prefix ?? []), ...path]), plainText(message, 1000)]
        .filter(Boolean)
        .join(": "),
    };
  }
}
