/** Someone else wrote the group's state since it was loaded. Nothing was saved, and nothing can be until it is loaded again. */
export class StateChangedError extends Error {
  override readonly name = "StateChangedError";
}
