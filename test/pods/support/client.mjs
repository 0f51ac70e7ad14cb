// client.mjs GROUP DELTA: asks for machines as the autoscaler would, with its cloud config, in a pod of the image.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { promisify } from "node:util";

const require = createRequire("/opt/kubellows/");
const { Client, credentials, Metadata } = require("@grpc/grpc-js");
const { loadSync } = require("@grpc/proto-loader");

const { address, cacert, key, cert } = require("yaml").parse(readFileSync("/etc/kubellows/cloud-config.yaml", "utf8"));
const client = new Client(address, credentials.createSsl(...[cacert, key, cert].map((file) => readFileSync(file))));
const methods = loadSync("/opt/kubellows/proto/externalgrpc.proto")[
  "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider"
];

function call(name, request) {
  const { path, requestSerialize, responseDeserialize } = methods[name];
  const send = promisify(client.makeUnaryRequest.bind(client));
  return send(path, requestSerialize, responseDeserialize, request, new Metadata({ waitForReady: true }));
}

await call("Refresh", {});
await call("NodeGroupIncreaseSize", { id: process.argv[2], delta: Number(process.argv[3]) });
client.close();
