import { Server, ServerCredentials } from "@grpc/grpc-js";
import { afterEach } from "@jest/globals";
import { AutoscalerContact } from "../../src/rpc/autoscaler-contact.js";
import { systemClock } from "../../src/support/clock.js";
import type { HistorySources } from "../../src/rpc/history-calls.js";
import { statusService } from "../../src/rpc/status-service.js";
import { GuardedServices } from "../../src/rpc/transport/guarded-services.js";
import type { StatusModel } from "../../src/status/model.js";
import { Redactor } from "../../src/support/redactor.js";
import { silentLog } from "./log.js";

const servers: Server[] = [];
afterEach(() => servers.splice(0).forEach((server) => server.forceShutdown()));

/** The address of a server with only the Status service. It stops after the test. */
export async function serveStatus(
  model: StatusModel,
  credentials = ServerCredentials.createInsecure(),
  past?: HistorySources,
) {
  const server = new Server();
  servers.push(server);
  const { definition, implementation } = statusService(model, new AutoscalerContact(systemClock), past!);
  new GuardedServices(server, silentLog, new Redactor()).addService(definition, implementation);
  const port = await new Promise<number>((resolve, reject) => {
    server.bindAsync("127.0.0.1:0", credentials, (error, bound) => (error ? reject(error) : resolve(bound)));
  });
  return `127.0.0.1:${port}`;
}
