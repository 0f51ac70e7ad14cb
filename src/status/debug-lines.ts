/** A group's `debug` text, at the two sizes that the protocol carries. */
export interface DebugLines {
  /** For NodeGroups: at most 2 KiB. */
  readonly full: string;
  /** For NodeGroupForNode, which sends a copy for every node: at most 256 bytes. */
  readonly brief: string;
}
