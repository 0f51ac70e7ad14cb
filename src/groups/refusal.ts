export type RefusalCode = "invalid" | "not-found" | "precondition" | "unavailable";

/** Why a request was not carried out. The message is for the operator who reads the autoscaler's events. */
export class Refusal extends Error {
  override readonly name = "Refusal";

  constructor(
    readonly code: RefusalCode,
    message: string,
  ) {
    super(message);
  }
}
