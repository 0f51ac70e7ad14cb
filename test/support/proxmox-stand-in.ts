import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";

export const TOKEN_ID = "kubellows@pve!scaler";
const GIB = 2 ** 30;

interface StandInVm {
  node: string;
  status: "running" | "stopped";
  config: Record<string, string | number>;
}

export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/**
 * The awkward side of Proxmox, which fakepve does not have: a resource list whose names and states never catch up,
 * clones that are nameless stubs until their task ends, id collisions, and nodes of different sizes.
 */
export class ProxmoxStandIn {
  readonly nodes: Record<string, { totalGib: number; usedGib: number; online: boolean }> = {
    pve1: { totalGib: 64, usedGib: 1, online: true },
  };
  readonly vms = new Map<number, StandInVm>();
  /** Content by `NODE/VOLUME`. */
  readonly isos = new Map<string, Buffer>();
  readonly requests: string[] = [];
  sharedStorage = true;
  /** Runs before each request. It may throw a Refusal. */
  before: (request: string, parameters: Record<string, string>) => void = () => {};
  /** Runs in a clone's task, after the request's own checks. It may throw to fail the task. */
  beforeClone: (vmid: number) => void = () => {};
  /** Clones stay stubs until this resolves. */
  cloning: Promise<unknown> = Promise.resolve();

  readonly #tasks = new Map<string, string | undefined>();
  readonly #server = createServer(async (request, response) => {
    const url = new URL(request.url!, "http://localhost");
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    const parameters = Object.fromEntries([...url.searchParams, ...new URLSearchParams(body.toString())]);
    const line = `${request.method} ${decodeURIComponent(url.pathname.replace("/api2/json", ""))}`;
    try {
      this.requests.push(line);
      this.before(line, parameters);
      response.end(JSON.stringify({ data: this.#answer(line, parameters, body) ?? null }));
    } catch (error) {
      response
        .writeHead((error as Refusal).status ?? 500, (error as Error).message.replace(/[^ -~]/g, " "))
        // As older releases do, it gives the reason in the status line only.
        .end(JSON.stringify({ data: null }));
    }
  });

  constructor() {
    this.add(9000, "debian", {
      template: 1,
      boot: "order=ide2;scsi0",
      scsi0: "disks:base-9000-disk-0,size=2G",
      ide2: "disks:vm-9000-cloudinit,media=cdrom",
    }).status = "stopped";
  }

  async start() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  async stop() {
    this.#server.closeAllConnections();
    await new Promise((resolve) => this.#server.close(resolve));
  }

  add(vmid: number, name: string, config: StandInVm["config"] = {}, node = "pve1") {
    const vm: StandInVm = {
      node,
      status: "running",
      config: { name, memory: 64, smbios1: `uuid=${randomUUID()}`, ...config },
    };
    this.vms.set(vmid, vm);
    return vm;
  }

  named(name: string) {
    return [...this.vms.values()].filter((vm) => vm.config.name === name);
  }

  #answer(line: string, parameters: Record<string, string>, body: Buffer): unknown {
    if (line === "GET /access/permissions") return { "/vms": { "VM.Audit": 1 } };
    if (line === "GET /cluster/resources") return this.#resources();
    if (line === "GET /cluster/nextid") {
      if (this.vms.has(Number(parameters.vmid))) throw new Refusal(400, "the id is taken");
      return parameters.vmid;
    }
    const [, method, node, rest] = /^(\w+) \/nodes\/([^/]+)\/(.*)$/.exec(line)!;
    if (!this.nodes[node].online) throw new Refusal(595, "No route to host");
    if (rest === "qemu") {
      return [...this.vms]
        .filter(([, vm]) => vm.node === node)
        .map(([vmid, { status, config }]) => ({
          vmid,
          status,
          name: config.name ?? `VM ${vmid}`,
          lock: config.lock,
          template: config.template,
          maxmem: Number(config.memory ?? 512) * 2 ** 20,
        }));
    }
    if (rest === "tasks") return [...this.#tasks].filter(([, exit]) => !exit).map(([upid]) => ({ upid }));
    const [kind, id, ...tail] = rest.split("/");
    const call = `${method} ${tail.join("/")}`;
    if (kind === "tasks")
      return { status: this.#tasks.get(id) ? "stopped" : "running", exitstatus: this.#tasks.get(id) };
    if (kind === "qemu") return this.#answerForVm(call, node, Number(id), parameters);
    if (call === "POST upload") {
      const [, filename] = /filename="(.*?)"/.exec(body.toString())!;
      return this.#task(node, "imgcopy", () => this.isos.set(`${node}/${id}:iso/${filename}`, body));
    }
    if (method === "DELETE")
      return this.#task(node, "imgdel", () => this.isos.delete(`${node}/${tail.slice(1).join("/")}`));
    return [...this.isos.keys()]
      .filter((key) => key.startsWith(`${node}/`))
      .map((key) => ({ volid: key.slice(node.length + 1) }));
  }

  #answerForVm(call: string, node: string, vmid: number, parameters: Record<string, string>): unknown {
    const vm = this.vms.get(vmid);
    if (vm?.node !== node) throw new Error(`Configuration file '${vmid}.conf' does not exist`);
    if (call === "GET config") return vm.config;
    if (vm.config.lock) throw new Error("the VM is locked");
    switch (call) {
      case "POST clone":
        return this.#clone(vm, parameters);
      case "PUT config":
        return void Object.assign(vm.config, parameters);
      case "PUT resize":
        vm.config[parameters.disk] = String(vm.config[parameters.disk]).replace(/size=.*/, `size=${parameters.size}`);
        return this.#task(node, "resize", () => {});
      case "POST status/start":
      case "POST status/stop":
        return this.#task(node, "power", () => (vm.status = call.endsWith("start") ? "running" : "stopped"));
      case "DELETE ":
        if (vm.status === "running" || Number(vm.config.protection)) throw new Error("the VM is running or protected");
        return this.#task(node, "qmdestroy", () => this.vms.delete(vmid));
      default:
        throw new Refusal(501, "not implemented");
    }
  }

  #clone(source: StandInVm, { newid, name, description, target }: Record<string, string>) {
    const vmid = Number(newid);
    const requireFree = () => {
      if (this.vms.has(vmid)) throw new Error(`the id ${vmid} is in use`);
    };
    requireFree();
    if (target && !this.sharedStorage) throw new Error("the template is on local storage");
    return this.#task(source.node, "qmclone", async () => {
      this.beforeClone(vmid);
      requireFree();
      this.vms.set(vmid, { node: source.node, status: "stopped", config: { lock: "clone" } });
      await this.cloning;
      const { template, name: _name, smbios1, ...inherited } = source.config;
      this.add(vmid, name, { ...inherited, description }, target ?? source.node).status = "stopped";
    });
  }

  #task(node: string, type: string, work: () => unknown) {
    const upid = `UPID:${node}:${this.#tasks.size}:0:0:${type}::${TOKEN_ID}:`;
    this.#tasks.set(upid, undefined);
    (async () => work())().then(
      () => this.#tasks.set(upid, type === "qmclone" ? "WARNINGS: 1" : "OK"),
      (error: Error) => this.#tasks.set(upid, error.message),
    );
    return upid;
  }

  #resources() {
    const nodes = Object.entries(this.nodes).flatMap(([node, { totalGib, usedGib, online }]) => [
      { type: "node", node, status: online ? "online" : "offline", maxmem: totalGib * GIB, mem: usedGib * GIB },
      { type: "storage", node, status: "available", storage: "seeds", content: "iso", shared: 0 },
      {
        type: "storage",
        node,
        status: "available",
        storage: "disks",
        content: "images",
        shared: Number(this.sharedStorage),
      },
    ]);
    return [...nodes, ...[...this.vms].map(([vmid, { node }]) => ({ type: "qemu", vmid, node, status: "unknown" }))];
  }
}
