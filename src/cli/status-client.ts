import { Metadata, status as codes, type CallOptions, type ServiceError } from "@grpc/grpc-js";
import type { StatusClient } from "../generated/kubellows/v1/status.js";
import { messageOf, plainText } from "../support/text.js";
import { statusConnection, type ConnectionFlags } from "./status-connection.js";

const TIMEOUT_MS = 15_000;

export interface Terminal {
  readonly stdout: { readonly isTTY?: boolean; write(text: string): unknown };
  readonly stderr: { write(text: string): unknown };
  readonly env: NodeJS.ProcessEnv;
}

type UnaryMethod<Request, Reply> = (
  request: Request,
  metadata: Metadata,
  options: Partial<CallOptions>,
  callback: (error: ServiceError | null, reply: Reply) => void,
) => unknown;

/** Makes one call with a deadline. `method` must be bound to its client. */
export function ask<Request, Reply>(
  method: UnaryMethod<Request, Reply>,
  request: Request,
  timeoutMs = TIMEOUT_MS,
): Promise<Reply> {
  return new Promise((resolve, reject) => {
    method(request, new Metadata(), { deadline: Date.now() + timeoutMs }, (error, reply) =>
      error ? reject(error) : resolve(reply),
    );
  });
}

/** Runs a command that asks the Status service, and gives its exit code. A call that fails is put into words. */
export async function withStatusClient(
  flags: ConnectionFlags,
  { stderr }: Terminal,
  work: (client: StatusClient) => Promise<void>,
): Promise<number> {
  const { client, address } = await statusConnection(flags);
  try {
    await work(client);
    return 0;
  } catch (error) {
    stderr.write(`kubellows: ${plainText(describeFailure(error, address), 1000)}\n`);
    return 1;
  } finally {
    client.close();
  }
}

function describeFailure(error: unknown, address: string): string {
  const { code, details = messageOf(error) } = error as Partial<ServiceError>;
  if (code === codes.NOT_FOUND || code === codes.FAILED_PRECONDITION) return details;
  if (code === codes.UNIMPLEMENTED) return `the server at ${address} does not have this call of kubellows.v1.Status`;
  if (code !== codes.UNAVAILABLE && code !== codes.DEADLINE_EXCEEDED) return `${address}: ${details}`;
  const cause = details.replace(/^No connection established\. Last error: (?:Error: )?|\.? Resolution note:.*$/gs, "");
  return (
    `cannot reach kubellows at ${address} (${cause}). ` +
    "Name its server.address with --address or --config, and pass --cacert, --cert and --key if it uses TLS."
  );
}
