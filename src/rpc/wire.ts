import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { Refusal } from "../groups/refusal.js";
import type { NodeIdentity } from "../groups/types.js";
import { messageOf } from "../support/text.js";

const VARINT = 0;
const FIXED_64 = 1;
const LENGTH_DELIMITED = 2;
const FIXED_32 = 5;
// Twice the nodes of the largest cluster that Kubernetes supports.
const MOST_ITEMS = 10_000;

/** Any message with no field set. */
export const EMPTY_MESSAGE = Buffer.alloc(0);

export function undecodable(reason: string): Refusal {
  return new Refusal("invalid", `the request cannot be decoded: ${reason}`);
}

/** Steps through one message's fields without decoding or copying them. */
class FieldCursor {
  field = 0;
  /** Where the field's tag begins. `start` is where its value does. */
  tagAt = 0;
  start = 0;
  end: number;

  constructor(
    private readonly bytes: Buffer,
    from = 0,
    private readonly limit = bytes.length,
  ) {
    this.end = from;
  }

  /** Moves to the next string, bytes or message field, if there is one. */
  next(): boolean {
    while (this.end < this.limit) if (this.#step() === LENGTH_DELIMITED) return true;
    return false;
  }

  /** Moves to the next field of any type, if there is one. */
  nextOfAnyType(): boolean {
    if (this.end >= this.limit) return false;
    this.#step();
    return true;
  }

  /** Gives the wire type of the field that it has moved to. */
  #step(): number {
    this.tagAt = this.end;
    const tag = this.#varint();
    const wireType = tag & 7;
    if (tag < 8 || tag > 0xffffffff) throw undecodable("a field has an impossible number");
    const length = this.#lengthOfValue(wireType);
    this.field = tag >>> 3;
    this.start = this.end;
    this.end += length;
    if (this.end > this.limit) throw undecodable(`field ${this.field} runs past the end of its message`);
    return wireType;
  }

  text(): string {
    return this.bytes.toString("utf8", this.start, this.end);
  }

  message(): FieldCursor {
    return new FieldCursor(this.bytes, this.start, this.end);
  }

  skipRest(): void {
    while (this.next());
  }

  #lengthOfValue(wireType: number): number {
    switch (wireType) {
      case LENGTH_DELIMITED:
        return this.#varint();
      case VARINT:
        this.#varint();
        return 0;
      case FIXED_64:
        return 8;
      case FIXED_32:
        return 4;
      default:
        throw undecodable(`a field has the unknown wire type ${wireType}`);
    }
  }

  #varint(): number {
    let value = 0;
    for (let count = 0, scale = 1; count < 10 && this.end < this.limit; count++, scale *= 128) {
      const byte = this.bytes[this.end++] ?? 0;
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
    throw undecodable("a number does not end");
  }
}

/** The group id of a read, which is field 1 in each of them. */
export function readGroupId(request: Buffer): string {
  let id = "";
  for (const cursor = new FieldCursor(request); cursor.next();) if (cursor.field === 1) id = cursor.text();
  return id;
}

/** The node of a NodeGroupForNode request. Its labels and annotations, nearly all of the bytes, are stepped over. */
export function readNodeIdentity(request: Buffer): NodeIdentity {
  let providerId = "";
  let name = "";
  for (const cursor = new FieldCursor(request); cursor.next();) {
    if (cursor.field !== 1) continue;
    for (const node = cursor.message(); node.next();) {
      if (node.field === 1) providerId = node.text();
      else if (node.field === 2) name = node.text();
    }
  }
  return { providerId, name };
}

/** The fields of the message in `nestedField` that have a number above `lastKnown`, whole and untouched. */
export function readFieldsAbove(bytes: Buffer, nestedField: number, lastKnown: number): Buffer {
  const fields: Buffer[] = [];
  for (const cursor = new FieldCursor(bytes); cursor.next();) {
    if (cursor.field !== nestedField) continue;
    for (const nested = cursor.message(); nested.nextOfAnyType();) {
      if (nested.field > lastKnown) fields.push(bytes.subarray(nested.tagAt, nested.end));
    }
  }
  return Buffer.concat(fields);
}

/** A message whose only field is another one. */
export function nest(field: number, message: Buffer): Buffer {
  return Buffer.from(new BinaryWriter().tag(field, WireType.LengthDelimited).bytes(message).finish());
}

/** Throws unless the bytes are a run of whole fields, and so are those of each message in the field `nestedField`. */
export function checkFraming(bytes: Buffer, nestedField?: number): void {
  for (const cursor = new FieldCursor(bytes); cursor.next();) {
    if (cursor.field === nestedField) cursor.message().skipRest();
  }
}

/**
 * Refuses a request whose list is too long, before it is decoded: an item of two bytes then takes hundreds. `path` has
 * the numbers of the fields that lead to the list, with the alternatives for each level.
 */
export function checkCount(bytes: Buffer, path: readonly (readonly number[])[], items: string): void {
  const countIn = (cursor: FieldCursor, depth: number): number => {
    let count = 0;
    while (cursor.next()) {
      if (path[depth]?.includes(cursor.field))
        count += depth === path.length - 1 ? 1 : countIn(cursor.message(), depth + 1);
    }
    return count;
  };
  const count = countIn(new FieldCursor(bytes), 0);
  if (count > MOST_ITEMS)
    throw new Refusal("invalid", `the request names ${count} ${items}, and the limit is ${MOST_ITEMS} at once`);
}

export function decode<Message>(codec: { decode(bytes: Uint8Array): Message }, bytes: Buffer): Message {
  // The generated decoders take a zero byte for the end of a message, and would return half of one.
  checkFraming(bytes);
  try {
    return codec.decode(bytes);
  } catch (error) {
    throw undecodable(messageOf(error));
  }
}

export function encode<Message>(
  codec: { encode(message: Message): { finish(): Uint8Array } },
  message: NoInfer<Message>,
): Buffer {
  return Buffer.from(codec.encode(message).finish());
}
