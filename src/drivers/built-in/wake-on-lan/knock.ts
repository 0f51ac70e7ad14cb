import { connect, isIP } from "node:net";
import { untilAborted } from "../../../support/deadline.js";
import { formatAddress } from "../../../support/format-address.js";
import { messageOf } from "../../../support/text.js";
import type { Endpoint } from "../../kit/bare-metal/endpoint.js";

type KnockAnswer = "open" | "refused" | "silent";

/** Undefined for a fault on this side, such as a missing route or a failed lookup, which says nothing of the host. */
export function answerOf(errorCode: string | undefined): KnockAnswer | undefined {
  if (errorCode === "ECONNREFUSED" || errorCode === "ECONNRESET") return "refused";
  return ["EHOSTUNREACH", "EHOSTDOWN", "ETIMEDOUT"].includes(errorCode ?? "") ? "silent" : undefined;
}

/** Opens a TCP connection and closes it again. It rejects if the attempt says nothing about the host. */
export async function knock(target: Endpoint, timeoutMs: number, signal: AbortSignal): Promise<KnockAnswer> {
  signal.throwIfAborted();
  const socket = connect({ ...target, timeout: timeoutMs, autoSelectFamily: false });
  const answer = new Promise<KnockAnswer>((resolve, reject) => {
    const fail = (reason: string): void => reject(new Error(`cannot probe ${formatAddress(target)}: ${reason}`));
    let isResolved = isIP(target.host) !== 0;
    socket
      .on("lookup", () => (isResolved = true))
      .on("connect", () => resolve("open"))
      // After a stall, timers run before sockets. The immediate lets an answer that has arrived go first.
      .on("timeout", () => setImmediate(() => (isResolved ? resolve("silent") : fail("the name lookup timed out"))))
      .on("error", (error: NodeJS.ErrnoException) => {
        const meaning = answerOf(error.code);
        if (meaning) resolve(meaning);
        else fail(messageOf(error));
      });
  });
  return untilAborted(answer, signal).finally(() => socket.destroy());
}
