// A grpc-js server that does nothing. It prints its address and runs until its input closes.
import { readFileSync } from "node:fs";
import { Server, ServerCredentials, status } from "@grpc/grpc-js";

const { paths, tls, shortOptionsReply } = JSON.parse(process.argv[2]);
const pem = tls && { ca: readFileSync(tls.clientCa), cert: readFileSync(tls.cert), key: readFileSync(tls.key) };

const server = new Server({ "grpc.enable_channelz": 0 });
const empty = Buffer.alloc(0);
const same = (bytes) => bytes;
const unimplemented = { code: status.UNIMPLEMENTED, details: "" };
for (const path of paths) {
  const failure = shortOptionsReply && path.endsWith("/NodeGroupGetOptions") ? unimplemented : null;
  server.register(path, (_call, respond) => respond(failure, empty), same, same, "unary");
}
const credentials = pem
  ? ServerCredentials.createSsl(pem.ca, [{ cert_chain: pem.cert, private_key: pem.key }], true)
  : ServerCredentials.createInsecure();
server.bindAsync("127.0.0.1:0", credentials, (error, port) => {
  if (error) throw error;
  console.log(`127.0.0.1:${port}`);
});
process.stdin.resume().on("end", () => process.exit());
