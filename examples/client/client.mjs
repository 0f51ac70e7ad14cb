// Lists a server's node groups and their instances, as the autoscaler sees them. It can ask for more nodes first.
//
//   node examples/client/client.mjs [--address HOST:PORT] [--ca FILE --cert FILE --key FILE] [--grow GROUP [--by N]]
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { parseArgs, promisify } from "node:util";
import { credentials, loadPackageDefinition } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const schema = loadSync(fileURLToPath(new URL("../../proto/externalgrpc.proto", import.meta.url)), {
  keepCase: true,
  enums: String,
  defaults: true,
});
const { CloudProvider } = loadPackageDefinition(schema).clusterautoscaler.cloudprovider.v1.externalgrpc;

function credentialsFor({ ca, key, cert }) {
  if (!ca && !key && !cert) return credentials.createInsecure();
  if (!ca || !key || !cert) throw new Error("mutual TLS needs all of --ca, --cert and --key");
  return credentials.createSsl(readFileSync(ca), readFileSync(key), readFileSync(cert));
}

async function main() {
  const { values: flags } = parseArgs({
    options: {
      address: { type: "string", default: "127.0.0.1:8086" },
      ca: { type: "string" },
      cert: { type: "string" },
      key: { type: "string" },
      grow: { type: "string" },
      by: { type: "string", default: "1" },
    },
  });
  if (!/^\d{1,9}$/.test(flags.by)) throw new Error("--by takes a whole number");
  const client = new CloudProvider(flags.address, credentialsFor(flags));
  const call = (method, request = {}) =>
    promisify(client[method]).call(client, request, { deadline: Date.now() + 5000 });

  try {
    if (flags.grow) await call("NodeGroupIncreaseSize", { id: flags.grow, delta: Number(flags.by) });
    for (const { id, debug } of (await call("NodeGroups")).nodeGroups) {
      const { targetSize } = await call("NodeGroupTargetSize", { id });
      console.log(`${id}, target size ${targetSize}\n  ${debug}`);
      for (const instance of (await call("NodeGroupNodes", { id })).instances) {
        const { instanceState, errorInfo } = instance.status;
        console.log(`  ${instance.id} ${instanceState}${errorInfo ? `: ${errorInfo.errorMessage}` : ""}`);
      }
    }
  } finally {
    client.close();
  }
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
