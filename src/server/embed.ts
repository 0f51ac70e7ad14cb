import { messageOf } from "../support/text.js";

export interface ServeOptions {
  /** The path of a configuration file, or the same as an object. In an object, a driver's `use` may be the driver. */
  readonly config: string | object;
  /** What the paths in a configuration object are relative to. Default: the working directory. */
  readonly directory?: string;
}

export interface Server {
  /** The gRPC port. Under leader election it is open only while this process leads. */
  readonly port: number;
  readonly httpPort: number;
  /** Finishes the calls in flight, closes the drivers and releases the state. */
  stop(): Promise<void>;
}

/** Runs kubellows inside your own process. It handles no signals and watches no files: those are the caller's. */
export async function serve({ config, directory = process.cwd() }: ServeOptions): Promise<Server> {
  // Loaded late, so that a driver which imports only `defineDriver` does not pay for a gRPC server.
  const { configFromObject, loadConfig } = await import("../config/load-config.js");
  const { startService } = await import("./service.js");
  const loaded = await (typeof config === "string" ? loadConfig(config) : configFromObject(config, directory));
  const service = await startService(loaded);
  // Holding on to the Lease would keep a healthy replica from taking over.
  void service.failure.then(async (error) => {
    service.log.error({ error: messageOf(error) }, "cannot serve");
    await service.stop();
  });
  return {
    port: service.active()?.rpc.port ?? loaded.server.address.port,
    httpPort: service.httpPort,
    stop: () => service.stop(),
  };
}
