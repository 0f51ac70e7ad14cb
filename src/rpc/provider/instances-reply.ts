import { InstanceStatus_InstanceState, NodeGroupNodesResponse } from "../../generated/externalgrpc.js";
import type { MemberView } from "../../groups/types.js";
import type { Redactor } from "../../support/redactor.js";
import { plainText } from "../../support/text.js";
import { encode } from "../wire.js";

const STATES: Readonly<Record<MemberView["instanceState"], InstanceStatus_InstanceState>> = {
  creating: InstanceStatus_InstanceState.instanceCreating,
  running: InstanceStatus_InstanceState.instanceRunning,
  deleting: InstanceStatus_InstanceState.instanceDeleting,
};
const OUT_OF_RESOURCES_CLASS = 1;
const OTHER_CLASS = 99;

// The autoscaler rejects a larger reply, and no setting raises the limit.
const LARGEST_REPLY_BYTES = 4 * 2 ** 20;
// It cuts a message to this length itself.
const LONGEST_MESSAGE_BYTES = 500;
const LONGEST_CODE = 64;
// More than the tags, lengths and numbers of one instance take.
const FRAMING_BYTES = 32;

/** The NodeGroupNodes reply. Error messages share whatever room the rest leaves. */
export function instancesReply(members: readonly MemberView[], redactor: Redactor): Buffer {
  const messageOf = messageCutter(roomPerMessage(members), redactor);
  return encode(NodeGroupNodesResponse, {
    instances: members.map(({ instanceId, instanceState, failure }) => ({
      id: instanceId,
      status: {
        instanceState: STATES[instanceState],
        errorInfo: failure && {
          errorCode: errorCode(failure.code),
          errorMessage: messageOf(failure.message),
          instanceErrorClass: failure.code === "out-of-capacity" ? OUT_OF_RESOURCES_CLASS : OTHER_CLASS,
        },
      },
    })),
  });
}

// The autoscaler ignores an error that has no code.
function errorCode(code: string): string {
  return plainText(code, LONGEST_CODE) || "failed";
}

function roomPerMessage(members: readonly MemberView[]): number {
  let room = LARGEST_REPLY_BYTES;
  let failures = 0;
  for (const { instanceId, failure } of members) {
    room -= FRAMING_BYTES + Buffer.byteLength(instanceId);
    if (!failure) continue;
    room -= Buffer.byteLength(errorCode(failure.code));
    failures++;
  }
  return Math.max(Math.min(Math.floor(room / Math.max(failures, 1)), LONGEST_MESSAGE_BYTES), 0);
}

function messageCutter(maxBytes: number, redactor: Redactor): (message: string) => string {
  const encoder = new TextEncoder();
  const scratch = new Uint8Array(maxBytes);
  // Members tend to fail together, with one message.
  const known = new Map<string, string>();
  return (message) => {
    let cut = known.get(message);
    if (cut === undefined) {
      const text = plainText(redactor.redact(message), LONGEST_MESSAGE_BYTES);
      // encodeInto stops before a character that does not fit whole.
      cut = text.slice(0, encoder.encodeInto(text, scratch).read);
      known.set(message, cut);
    }
    return cut;
  };
}
