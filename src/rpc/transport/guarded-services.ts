import type { EventEmitter } from "node:events";
import {
  status,
  type MethodDefinition,
  type Server,
  type ServiceDefinition,
  type UntypedServiceImplementation,
} from "@grpc/grpc-js";
import { Refusal } from "../../groups/refusal.js";
import type { Logger } from "../../support/log.js";
import type { Redactor } from "../../support/redactor.js";
import { messageOf } from "../../support/text.js";
import { stackOf, statusOfError, type CallStatus } from "../call-status.js";
import { undecodable } from "../wire.js";

type Method = MethodDefinition<unknown, unknown>;
type Call = EventEmitter & { readonly request?: unknown };
type Respond = (failure: CallStatus) => void;
type Handler = (call: Call, respond?: Respond) => unknown;

/** Adds ordinary grpc-js services to a server, and has them fail the way that the CloudProvider methods do. */
export class GuardedServices {
  /** The full names of the services added so far. */
  readonly names = new Set<string>();
  readonly #streams = new Set<Call>();

  constructor(
    private readonly server: Server,
    private readonly log: Logger,
    private readonly redactor: Redactor,
  ) {}

  addService(definition: ServiceDefinition, implementation: UntypedServiceImplementation): void {
    for (const [name, method] of Object.entries<Method>(definition)) {
      const handler = (implementation[name] ?? implementation[method.originalName ?? name]) as Handler | undefined;
      if (!handler) continue;
      this.names.add(method.path.slice(1, method.path.lastIndexOf("/")));
      this.server.addService(
        { [name]: method.requestStream ? method : deferringDecodeErrors(method) },
        { [name]: this.#guard(method, handler.bind(implementation)) },
      );
    }
  }

  /** Ends the open streams, which would otherwise hold up a graceful stop for ever. */
  endStreams(): void {
    for (const call of this.#streams)
      call.emit("error", { code: status.UNAVAILABLE, details: "the server is stopping" });
  }

  #guard(method: Method, handler: Handler): (call: Call, respond?: Respond) => void {
    const run = async (call: Call, respond?: Respond): Promise<void> => {
      try {
        if (call.request instanceof Refusal) throw call.request;
        await handler(call, respond);
      } catch (error) {
        const failure = statusOfError(error, this.redactor);
        if (failure.code === status.INTERNAL) {
          this.log.error({ method: method.path, stack: stackOf(error) }, "a call failed unexpectedly");
        }
        if (respond) respond(failure);
        else call.emit("error", failure);
      }
    };
    return (call, respond) => {
      if (method.responseStream) {
        this.#streams.add(call);
        call.once("cancelled", () => this.#streams.delete(call));
      }
      void run(call, respond);
    };
  }
}

// grpc-js answers INTERNAL when a deserialiser throws, so the refusal is handed on in place of the request.
function deferringDecodeErrors(method: Method): Method {
  return {
    ...method,
    requestDeserialize(bytes) {
      try {
        return method.requestDeserialize(bytes);
      } catch (error) {
        return undecodable(messageOf(error));
      }
    },
  };
}
