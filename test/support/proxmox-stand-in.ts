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
  /** Under HA, a stop takes effect only after the status has been read so many times. */
  haDelay?: number;
  stopRequested?: boolean;
  qmpstatus?: string;
  /** Its figures in the resource list. */
  usage?: { mem: number; memhost?: number };
}

interface StandInNode {
  totalGib: number;
  usedGib: number;
  online: boolean;
  maxcpu?: number;
  hastate?: string;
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
 * clones that are nameless stubs until their task ends, id collisions, storage locks, HA and nodes of different sizes.
 * Its error texts are those of qemu-server 9.2.
 */
export class ProxmoxStandIn {
  readonly nodes: Record<string, StandInNode> = {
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
  /** Runs in every other task. It may throw to fail the task. */
  beforeTask: (type: string, node: string) => void = () => {};
  /** A destroy holds its storage's lock until this resolves. */
  freeing: Promise<unknown> = Promise.resolve();
  storageIsLocked = false;
  /** The disks that a destroy has left. */
  readonly leftovers = new Set<string>();

  readonly #logs = new Map<string, string[]>();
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
      if (this.vms.has(Number(parameters.vmid))) throw new Refusal(400, "Parameter verification failed.");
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
    if (kind === "tasks" && call === "GET log") return this.#logs.get(id)!.map((t, n) => ({ n: n + 1, t }));
    if (kind === "tasks")
      return { status: this.#tasks.get(id) ? "stopped" : "running", exitstatus: this.#tasks.get(id) };
    if (kind === "qemu") return this.#answerForVm(call, node, Number(id), parameters);
    if (call === "POST upload") {
      const [, filename] = /filename="(.*?)"/.exec(body.toString())!;
      return this.#task(node, "imgcopy", () => this.isos.set(`${node}/${id}:iso/${filename}`, body));
    }
    const volume = tail.slice(1).join("/");
    if (method === "DELETE")
      return this.#task(node, "imgdel", () => this.isos.delete(`${node}/${volume}`) || this.leftovers.delete(volume));
    return [...this.isos.keys()]
      .filter((key) => key.startsWith(`${node}/`))
      .map((key) => ({ volid: key.slice(node.length + 1) }));
  }

  #answerForVm(call: string, node: string, vmid: number, parameters: Record<string, string>): unknown {
    const vm = this.vms.get(vmid);
    if (vm?.node !== node)
      throw new Error(`Configuration file 'nodes/${node}/qemu-server/${vmid}.conf' does not exist`);
    if (call === "GET config") return vm.config;
    if (call === "GET status/current") {
      if (vm.stopRequested && vm.haDelay!-- === 0) vm.status = "stopped";
      return { status: vm.status, qmpstatus: vm.qmpstatus ?? vm.status, lock: vm.config.lock };
    }
    if (vm.config.lock) throw new Error(`VM is locked (${vm.config.lock})`);
    switch (call) {
      case "POST clone":
        return this.#clone(vm, parameters);
      case "PUT config":
        return void Object.assign(vm.config, parameters);
      case "PUT resize":
        return this.#task(node, "resize", () => {
          vm.config[parameters.disk] = String(vm.config[parameters.disk]).replace(/size=.*/, `size=${parameters.size}`);
        });
      case "POST status/start":
        return this.#task(node, "qmstart", () => (vm.status = "running"));
      case "POST status/stop":
        if (vm.haDelay !== undefined) return this.#task(node, "hastop", () => (vm.stopRequested = true));
        return this.#task(node, "qmstop", () => Object.assign(vm, { status: "stopped", qmpstatus: undefined }));
      case "POST status/reset":
        if (vm.status !== "running") throw new Error(`VM ${vmid} not running`);
        return this.#task(node, "qmreset", () => {});
      case "DELETE ":
        if (Number(vm.config.protection)) throw new Error(`can't remove VM ${vmid} - protection mode enabled`);
        if (vm.haDelay !== undefined && !parameters.purge)
          throw new Error(`unable to remove VM ${vmid} - used in HA resources and purge parameter not set.`);
        if (vm.status === "running") throw new Error(`VM ${vmid} is running - destroy failed`);
        return this.#task(node, "qmdestroy", (log) => this.#destroy(vmid, log));
      default:
        throw new Refusal(501, "not implemented");
    }
  }

  async #destroy(vmid: number, log: string[]) {
    const disk = `disks:vm-${vmid}-disk-0`;
    if (this.storageIsLocked) {
      this.leftovers.add(disk);
      log.push(
        `WARN: Could not remove disk '${disk}', check manually: cfs-lock 'storage-disks' error: got lock request timeout`,
      );
    } else {
      this.storageIsLocked = true;
      await this.freeing;
      this.storageIsLocked = false;
    }
    this.vms.delete(vmid);
  }

  #clone(source: StandInVm, { newid, name, description, target }: Record<string, string>) {
    const vmid = Number(newid);
    const requireFree = () => {
      if (this.vms.has(vmid)) throw new Error(`unable to create VM ${vmid}: config file already exists`);
    };
    requireFree();
    const settings = Object.entries(source.config)
      .map(([key, value]) => `${key}: ${value}`)
      .join("\n");
    const [, rawDevice] = /^(hostpci\d+): (?!mapping=)/m.exec(settings) ?? [];
    if (rawDevice) throw new Error(`only root can set '${rawDevice}' config for non-mapped devices`);
    if (target && (!this.sharedStorage || /^(?!unused)\w+: local:/m.test(settings)))
      throw new Error(`can't clone VM to node '${target}' (VM uses local storage)`);
    return this.#task(source.node, "qmclone", async () => {
      this.beforeClone(vmid);
      requireFree();
      this.vms.set(vmid, { node: source.node, status: "stopped", config: { lock: "clone" } });
      await this.cloning;
      const { template, name: _name, smbios1, ...inherited } = source.config;
      this.add(
        vmid,
        name,
        { ...inherited, description, net0: `virtio=BC:24:11:00:00:0A,bridge=vmbr0` },
        target ?? source.node,
      ).status = "stopped";
    });
  }

  #task(node: string, type: string, work: (log: string[]) => unknown) {
    const upid = `UPID:${node}:${this.#tasks.size}:0:0:${type}::${TOKEN_ID}:`;
    this.#tasks.set(upid, undefined);
    const log: string[] = [];
    this.#logs.set(upid, log);
    (async () => {
      if (type !== "qmclone") this.beforeTask(type, node);
      await work(log);
    })().then(
      () => this.#tasks.set(upid, type === "qmclone" || log.length > 0 ? "WARNINGS: 1" : "OK"),
      (error: Error) => {
        // Only the last line is the exit status.
        const lines = error.message.split("\n");
        log.push(...lines.slice(0, -1), `TASK ERROR: ${lines.at(-1)}`);
        this.#tasks.set(upid, lines.at(-1));
      },
    );
    return upid;
  }

  #resources() {
    const nodes = Object.entries(this.nodes).flatMap(([node, { totalGib, usedGib, online, ...rest }]) => [
      {
        type: "node",
        node,
        status: online ? "online" : "offline",
        maxmem: totalGib * GIB,
        mem: usedGib * GIB,
        ...rest,
      },
      { type: "storage", node, status: "available", storage: "local", content: "images", shared: 0 },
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
    return [
      ...nodes,
      ...[...this.vms].map(([vmid, { node, usage }]) => ({ type: "qemu", vmid, node, status: "unknown", ...usage })),
    ];
  }
}
