// A server that does nothing, on grpc-js or on bare node:http2. It prints its address and runs until its input closes.
import { readFileSync } from "node:fs";
import http2 from "node:http2";
import { Server, ServerCredentials } from "@grpc/grpc-js";

const { library, paths, tls } = JSON.parse(process.argv[2]);
const pem = tls && { ca: readFileSync(tls.clientCa), cert: readFileSync(tls.cert), key: readFileSync(tls.key) };
const announce = (port) => console.log(`127.0.0.1:${port}`);

function serveGrpcJs() {
  const server = new Server({ "grpc.enable_channelz": 0 });
  const empty = Buffer.alloc(0);
  const same = (bytes) => bytes;
  for (const path of paths) server.register(path, (_call, respond) => respond(null, empty), same, same, "unary");
  const credentials = pem
    ? ServerCredentials.createSsl(pem.ca, [{ cert_chain: pem.cert, private_key: pem.key }], true)
    : ServerCredentials.createInsecure();
  server.bindAsync("127.0.0.1:0", credentials, (error, port) => {
    if (error) throw error;
    announce(port);
  });
}

function serveHttp2() {
  const server = pem ? http2.createSecureServer({ ...pem, requestCert: true }) : http2.createServer();
  const emptyFrame = Buffer.alloc(5);
  server.on("stream", (stream) => {
    stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": 0 }));
    stream.resume().on("end", () => {
      stream.respond({ ":status": 200, "content-type": "application/grpc" }, { waitForTrailers: true });
      stream.end(emptyFrame);
    });
  });
  server.listen(0, "127.0.0.1", () => announce(server.address().port));
}

if (library === "grpc-js") serveGrpcJs();
else serveHttp2();
process.stdin.resume().on("end", () => process.exit());
