import { promisify } from "node:util";
import { Server, ServerCredentials, type handleUnaryCall, type ServiceError } from "@grpc/grpc-js";
import { providerMethods, type ProviderClient } from "./provider-client.js";

/** Passes CloudProvider calls on to `upstream` without decoding them, and keeps each request. */
export async function startRecordingProxy(upstream: ProviderClient) {
  const requests: { rpc: string; bytes: Buffer }[] = [];
  const server = new Server();
  const same = (bytes: Buffer) => bytes;
  for (const [rpc, { path }] of Object.entries(providerMethods)) {
    const forward: handleUnaryCall<Buffer, Buffer> = ({ request }, answer) => {
      requests.push({ rpc, bytes: request });
      upstream.callRaw(rpc, request).then(
        (reply) => answer(null, reply),
        ({ code, details }: ServiceError) => answer({ code, details }),
      );
    };
    server.register(path, forward, same, same, "unary");
  }
  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", ServerCredentials.createInsecure());
  return { address: `127.0.0.1:${port}`, requests, stop: () => server.forceShutdown() };
}
