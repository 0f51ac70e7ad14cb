import type { SizeSample } from "../history/types.js";
import type { GroupSummary, MemberState, StatusUpdate } from "../types.js";

/** A group as the page's event stream carries it: the page asks for a member's details only when it shows them. */
export interface PageGroup extends GroupSummary {
  readonly tiles: readonly { readonly name: string; readonly state: MemberState }[];
  readonly history: readonly SizeSample[];
}

export interface PageUpdate extends StatusUpdate<PageGroup> {
  /** The server's time, which the history is measured in. */
  readonly now: number;
}
