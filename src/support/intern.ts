import { hash } from "node:crypto";

// Four times the Nodes of the largest cluster that Kubernetes supports.
const MOST_NAMES = 20_000;

const objects = new Map<string, WeakRef<object>>();
const collected = new FinalizationRegistry<string>((digest) => {
  // An equal object may have taken the entry since.
  if (!objects.get(digest)?.deref()) objects.delete(digest);
});
const names = new Map<string, string>();

/** One shared copy of all JSON values that are equal. It is forgotten once nobody holds it. */
export function internObject<Value extends object>(value: Value): Value {
  const json = JSON.stringify(value);
  const digest = hash("sha256", json, "base64");
  const known = objects.get(digest)?.deref();
  if (known) return known as Value;
  // The copy is compact, and none of its strings is a slice that keeps a longer one alive.
  const copy = JSON.parse(json) as Value;
  objects.set(digest, new WeakRef(copy));
  collected.register(copy, digest);
  return copy;
}

/** One shared copy of a name or a label's value. Strings cannot be held weakly, so the table starts afresh when it is full. */
export function internName(name: string): string {
  const known = names.get(name);
  if (known !== undefined) return known;
  if (names.size >= MOST_NAMES) names.clear();
  names.set(name, name);
  return name;
}
