import { createServer, type IncomingMessage, type RequestListener } from "node:http";
import { createServer as createTlsServer, type ServerOptions } from "node:https";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { afterEach } from "@jest/globals";
import type {
  CallContext,
  Driver,
  MachinesBackend,
  PoolBackend,
  ScalingGroupBackend,
} from "../../src/drivers/contract.js";
import { driverCodeOf } from "../../src/drivers/driver-error.js";
import { driverGroupOf } from "../../src/drivers/runtime/driver-group.js";
import type { WireRequest } from "../../src/drivers/kit/wire/messages.js";
import { groupConfig } from "./group-config.js";
import { silentLog } from "./log.js";

const servers: ReturnType<typeof createServer>[] = [];

afterEach(() => {
  for (const server of servers.splice(0)) server.close().closeAllConnections();
});

/** Serves on a free loopback port until the test ends. `requests` are those that got through to HTTP. */
export async function listen(handler: RequestListener, tls?: ServerOptions) {
  const requests: IncomingMessage[] = [];
  const server = tls ? createTlsServer(tls, handler) : createServer(handler);
  servers.push(server.on("request", (request) => requests.push(request)));
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  return { url: `${tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}/hook`, requests };
}

type AnyBackend = MachinesBackend & PoolBackend & ScalingGroupBackend;

/** Puts a backend behind the wire format. `received` is every request's body. */
export async function serveBackend(served: object) {
  const backend = served as AnyBackend;
  const received: WireRequest[] = [];
  const dispatch = async (request: WireRequest) => {
    const context = { ...request, signal: new AbortController().signal };
    if (request.operation === "create") return backend.create(request, context);
    if (request.operation === "delete") return backend.delete(request.machine, context);
    if (request.operation === "resize") return backend.resize(request.size, context);
    if (request.operation !== "list") return backend[request.operation](request.host, context);
    const listing = await backend.list(context);
    return request.kind === "scaling-group" ? listing : { machines: listing };
  };
  const { url } = await listen(async (request, response) => {
    try {
      const body = (await json(request)) as WireRequest;
      received.push(body);
      response.end(JSON.stringify(await dispatch(body)));
    } catch (error) {
      response.writeHead(400).end(JSON.stringify({ error: { code: driverCodeOf(error), message: String(error) } }));
    }
  });
  return { url, received };
}

export function callContext(signal = new AbortController().signal): CallContext {
  return { owner: "prod", group: driverGroupOf("prod", groupConfig()), signal };
}

/** Opens the driver as the server would, or throws its schema's issues. */
export async function openWith(driverFor: (options: unknown) => Driver, options: object, log = silentLog) {
  const driver = driverFor(options);
  const result = await driver.optionsSchema?.["~standard"].validate(options);
  if (!result || result.issues) throw new Error(JSON.stringify(result?.issues));
  return (await driver.open(result.value, { log, directory: "/drivers/own" })) as AnyBackend;
}
