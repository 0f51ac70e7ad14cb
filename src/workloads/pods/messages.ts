import { plainText } from "../../support/text.js";

const LONGEST_MESSAGE = 200;

// First match wins. Docker Hub's "pull access denied" also says "does not exist", so it comes before "not found".
const PULL_CAUSES: readonly (readonly [RegExp, string])[] = [
  [/toomanyrequests|too many requests|rate limit|QPS exceeded/i, "rate limited"],
  [
    /access denied|unauthorized|forbidden|denied:|authentication required|authorization failed|no basic auth/i,
    "access denied",
  ],
  [/no match for platform|no matching manifest|no image found in/i, "not built for this platform"],
  [/x509:|tls: /i, "registry certificate not trusted"],
  [/no such host|server misbehaving/i, "registry name does not resolve"],
  [
    /connection refused|i\/o timeout|unreachable|no route to host|deadline exceeded|handshake timeout/i,
    "registry unreachable",
  ],
  [/no space left/i, "no space left on the node"],
  [/not found|manifest unknown|name unknown/i, "not found"],
];

/** Text from a pod, safe to show. It is copied, because a slice would keep the whole original in memory. */
export function shortText(text: string, maxLength = LONGEST_MESSAGE): string {
  return Buffer.from(plainText(text, maxLength)).toString();
}

/** The image and the cause, out of the wrapped errors of Docker, containerd or CRI-O. */
export function imagePullMessage(image: string, reason: string, message: string): string {
  const cause = pullCause(reason, message.slice(0, 4096).replaceAll(image, ""));
  return shortText(cause ? `${plainText(image, 140)}: ${cause}` : image);
}

function pullCause(reason: string, message: string): string {
  if (reason === "InvalidImageName") return "invalid image name";
  if (reason === "ErrImageNeverPull") return "not on the node, and the pull policy is Never";
  const known = PULL_CAUSES.find(([pattern]) => pattern.test(message));
  if (known) return known[1];
  const innermost = message.split(": ").at(-1) ?? "";
  return innermost.startsWith("Back-off pulling image") ? "" : innermost;
}

/** The scheduler's reasons without its node counts, which change with every scale-up. */
export function schedulingMessage(message: string): string {
  const reasons = message
    .replace(/^0\/\d+ nodes are available: /, "")
    .replace(/(?: no new claims to deallocate,)? preemption: .*/s, "")
    // Scheduler 1.34 adds this when it has tried no Node.
    .replace(/\. not found$/, "")
    .replace(/\.$/, "")
    .split(/(?:^|, )\d+ /);
  return shortText(reasons.filter(Boolean).sort().join(", "));
}

/** A termination message may be the tail of a log, whose last line says the most. */
export function lastLine(message: string): string {
  const text = message.trimEnd();
  return text.slice(text.lastIndexOf("\n") + 1);
}

/** A runtime's start error without the layers that wrapped it. */
export function runtimeMessage(message: string): string {
  return message.replace(
    /^.*(?:unable to start container process|starting container process caused):? (?:error during container init: )?/s,
    "",
  );
}
