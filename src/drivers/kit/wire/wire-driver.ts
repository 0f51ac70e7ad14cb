import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { CallContext, Driver, DriverKind, MachineRef, OpenContext } from "../../contract.js";
import { parseListing, type Listing } from "../../listing.js";
import { API_VERSION, createdSchema, kindSchema, type WireRequest } from "./messages.js";
import { describeIssues, errorIn, jsonObjectIn, type Answer, type JsonObject } from "./read-answer.js";

/** Carries one request to a driver in another language. Throws if there is no answer. */
type Transport = (request: WireRequest, signal: AbortSignal) => Promise<Answer>;

type OperationOf<Request> = Request extends unknown ? Omit<Request, "apiVersion" | "kind" | "owner" | "group"> : never;

/** A driver of the kind that `options.kind` names, whose functions are requests. The schema reports a wrong kind. */
export function wireDriver<Options>(
  options: unknown,
  optionsSchema: StandardSchemaV1<unknown, Options>,
  connect: (options: Options, context: OpenContext) => Transport,
): Driver {
  const given = (options ?? {}) as { kind?: unknown; restart?: unknown };
  const kind = kindSchema.catch("machines").parse(given.kind);
  const open = (parsed: unknown, context: OpenContext): unknown =>
    wireBackends(kind, given.restart === true, connect(parsed as Options, context))[kind];
  return { kind, optionsSchema, open } as Driver;
}

type Backends = { [Kind in DriverKind]: Awaited<ReturnType<Extract<Driver, { kind: Kind }>["open"]>> };

function wireBackends(kind: DriverKind, canRestart: boolean, transport: Transport): Backends {
  const send = async (operation: OperationOf<WireRequest>, context: CallContext): Promise<JsonObject | undefined> => {
    const { owner, group, signal } = context;
    const answer = await transport({ apiVersion: API_VERSION, kind, ...operation, owner, group }, signal);
    if (answer.failure) throw errorIn(answer);
    const body = jsonObjectIn(answer.text);
    const isList = operation.operation === "list";
    // A script that reports an error and forgets its exit code has still failed. A scaling group's listing may hold one.
    if (body?.error && !(isList && kind === "scaling-group" && "machines" in body)) throw errorIn(answer);
    if (!isList || body) return body;
    const fault =
      answer.text.trim() === ""
        ? 'empty. With no machines, it needs "machines": []'
        : 'not one JSON object. It must be { "machines": [...] }, with nothing before or after';
    throw new Error(`malformed listing: the answer is ${fault}`);
  };
  const change = async (operation: OperationOf<WireRequest>, context: CallContext): Promise<void> => {
    await send(operation, context);
  };
  const listing = async (context: CallContext): Promise<Listing> => {
    const body = await send({ operation: "list" }, context);
    return parseListing(kind, kind === "scaling-group" ? body : body?.machines);
  };
  const list = async (context: CallContext): Promise<Listing["machines"]> => (await listing(context)).machines;
  const remove = (machine: MachineRef, context: CallContext): Promise<void> =>
    change({ operation: "delete", machine: referenceTo(machine) }, context);
  // A program that was written before there was such an operation must never be sent it.
  const optional = canRestart && {
    restart: (machine: MachineRef, context: CallContext) =>
      change({ operation: "restart", machine: referenceTo(machine) }, context),
  };

  return {
    machines: {
      ...optional,
      list,
      async create({ name, userData, address }, context) {
        const answer = await send({ operation: "create", name, userData, address }, context);
        const created = createdSchema.safeParse(answer ?? {});
        if (created.error) throw new Error(`malformed answer to create: ${describeIssues(created.error)}`);
        return { id: created.data.id || undefined };
      },
      delete: remove,
    },
    pool: {
      list,
      powerOn: (host, context) => change({ operation: "powerOn", host: referenceTo(host) }, context),
      powerOff: (host, context) => change({ operation: "powerOff", host: referenceTo(host) }, context),
    },
    "scaling-group": {
      ...optional,
      // parseListing has insisted on a desiredSize for this kind.
      list: (context) => listing(context) as Promise<Listing & { desiredSize: number }>,
      resize: (size, context) => change({ operation: "resize", size }, context),
      delete: remove,
    },
  };
}

function referenceTo({ name, id }: MachineRef): MachineRef {
  return { name, id };
}
