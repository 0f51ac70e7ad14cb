import { parseDocument } from "yaml";
import { isPlainMap } from "../config/key-path.js";

/** The autoscaler's `--cloud-config` file. A key that is absent is empty, as it is to the autoscaler. */
export interface CloudConfig {
  /** Absent unless `address` is host:port. */
  readonly dials?: { readonly host: string; readonly port: string };
  readonly cert: string;
  readonly key: string;
  readonly cacert: string;
}

const ADDRESS = /^(?:\[([^\]]+)\]|([^:[\]]*)):([\w-]+)$/;

/** Undefined unless the text is a YAML map. The parser's errors are dropped, as they quote what may be a Secret. */
export function parseCloudConfig(text: string): CloudConfig | undefined {
  let value: unknown;
  try {
    const document = parseDocument(text, { uniqueKeys: false, logLevel: "silent" });
    value = document.errors.length === 0 && document.toJS();
  } catch {
    return undefined;
  }
  if (!isPlainMap(value)) return undefined;
  // Go matches keys whatever their case.
  const entries = new Map(Object.entries(value).map(([key, entry]) => [key.toLowerCase(), entry]));
  const textAt = (key: string): string => {
    const entry = entries.get(key);
    return typeof entry === "string" ? entry : "";
  };
  const [, bracketed, plain, port] = ADDRESS.exec(textAt("address")) ?? [];
  return {
    dials: port === undefined ? undefined : { host: bracketed ?? (plain || "localhost"), port },
    cert: textAt("cert"),
    key: textAt("key"),
    cacert: textAt("cacert"),
  };
}
