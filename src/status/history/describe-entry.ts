// This runs in the page too.
import { workloadName } from "../wording.js";
import type { HistoryEntry } from "./types.js";

/** The whole of an entry's news in one line, apart from its time, group, type, reason and member. */
export function describeEntry({ message, waiting, count, size }: HistoryEntry): string {
  const workloads = waiting.map((each) => `${workloadName(each)} x${each.count}`).join(", ");
  const rest = `and ${count - 1} more like it${size ? `, ending at ${size.to}` : ""}`;
  return [message, count > 1 && rest, workloads && `waiting: ${workloads}`].filter(Boolean).join("; ");
}

/** `error` for what went wrong, `warning` for what was undone. */
export function severityOf({ type }: Pick<HistoryEntry, "type">): "error" | "warning" | "info" {
  if (["MemberFailed", "RolloutHalted", "ReloadRefused"].includes(type)) return "error";
  return type.endsWith("Cancelled") ? "warning" : "info";
}
