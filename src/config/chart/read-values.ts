import { Ajv, type ErrorObject } from "ajv";
import { packagePath } from "../../support/package-path.js";
import { suggestion } from "../../support/suggestion.js";
import { isPlainMap, valueAt, type KeyPath } from "../key-path.js";
import type { Source } from "../reading.js";
import { parseSource } from "../source/parse-source.js";
import { readText } from "../../support/read-text.js";

const CHART = "charts/kubellows";

export interface ValuesFile {
  readonly name: string;
  readonly text: string;
}

/** The chart's defaults with each file laid over them, as Helm does it. A key is located in the last file that sets it. */
export async function readValues(files: readonly ValuesFile[]): Promise<Source> {
  const parse = ({ name, text }: ValuesFile): Source => parseSource(name, text, "helm");
  const defaults = parse({ name: "", text: await readText(packagePath(`${CHART}/values.yaml`)) });
  const layers = files.map(parse);
  const layerOf = (path: KeyPath): Source | undefined =>
    layers.findLast(({ value }) => valueAt(value, path) !== undefined) ??
    (path.length > 0 ? layerOf(path.slice(0, -1)) : undefined);
  return {
    value: [defaults, ...layers].map(({ value }) => value).reduce(merge),
    problems: layers.flatMap(({ problems }) => problems),
    locate: (path) => layerOf(path)?.locate(path) ?? { offset: 0, place: "" },
    spellingOf: (path) => layerOf(path)?.spellingOf(path),
  };
}

/** Maps are merged, anything else is replaced, and a key with no value is removed. */
function merge(below: unknown, above: unknown): unknown {
  if (!isPlainMap(above)) return above;
  const merged = new Map(Object.entries(isPlainMap(below) ? below : {}));
  for (const [key, value] of Object.entries(above)) {
    if (value === undefined || value === null) merged.delete(key);
    else merged.set(key, merge(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

/** What the chart's schema, and so Helm, would refuse. */
export async function refusalsOf(values: unknown): Promise<{ path: KeyPath; message: string }[]> {
  const schema = JSON.parse(await readText(packagePath(`${CHART}/values.schema.json`))) as object;
  const check = new Ajv({ allErrors: true, strict: false, verbose: true }).compile(schema);
  return check(values) ? [] : (check.errors ?? []).map((error) => explain(error, values));
}

function explain(error: ErrorObject, values: unknown): { path: KeyPath; message: string } {
  const path: (string | number)[] = [];
  for (const part of error.instancePath.split("/").slice(1)) {
    path.push(Array.isArray(valueAt(values, path)) ? Number(part) : part.replaceAll("~1", "/").replaceAll("~0", "~"));
  }
  const params = error.params as { additionalProperty?: string; type?: string; allowedValues?: unknown[] };
  const { additionalProperty: key, type, allowedValues } = params;
  if (key !== undefined) {
    const known = Object.keys(valueAt(error.parentSchema, ["properties"]) ?? {});
    return { path: [...path, key], message: `the chart has no such value${suggestion(key, known)}` };
  }
  const hint = allowedValues ? `: ${allowedValues.join(", ")}` : type === "string" ? "; put it in quotes" : "";
  return { path, message: `for the chart, it ${error.message}${hint}` };
}
