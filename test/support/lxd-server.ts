import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { connect, createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { httpRequest } from "../../src/drivers/kit/http-request.js";
import { packagePath } from "../../src/support/package-path.js";
import { certificateAuthority, type CertificateRequest } from "./certificates.js";
import { havePrograms } from "./programs.js";

export function haveLxd() {
  const isRoot = process.getuid?.() === 0;
  if (!isRoot && process.env.KUBELLOWS_REQUIRE_PROGRAMS) throw new Error("the tests of LXD need root");
  return havePrograms("lxd", "lxc", "socat", "unshare", "busybox", "ip") && isRoot;
}

/** The real daemon with real containers, as test/beds/lxd sets it up. */
export async function startLxd() {
  const directory = mkdtempSync(join(tmpdir(), "kubellows-lxd-"));
  const namespaces = ["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];
  const child = spawn("unshare", [...namespaces, packagePath("test/beds/lxd/start"), directory]);
  const closed = once(child, "close");
  let output = "";
  await new Promise<void>((resolve, reject) => {
    child.stderr.on("data", (chunk: Buffer) => (output += chunk.toString()));
    child.stdout.on("data", (chunk: Buffer) => chunk.includes("ready") && resolve());
    closed.then(() => reject(new Error(`LXD did not start: ${output}`)), reject);
  }).catch((error: unknown) => {
    rmSync(directory, { recursive: true, force: true });
    throw error;
  });

  // Not on 127.0.0.1, which the server's certificate names: it never names the address that users reach it by.
  const relay = createServer((outer) => {
    const inner = connect(join(directory, "tls.socket")).on("error", () => outer.destroy());
    outer
      .on("error", () => inner.destroy())
      .pipe(inner)
      .pipe(outer);
  });
  await once(relay.listen(0, "127.0.0.2"), "listening");
  const socketPath = join(directory, "lxd", "unix.socket");
  const authority = await certificateAuthority();

  const send = (method: string, path: string, body?: object) =>
    httpRequest(new URL(path, "http://localhost"), {
      method,
      socketPath,
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(120_000),
    });

  /** A call of the administrator's, under /1.0. It waits for an operation, and throws unless all went well. */
  async function admin(method: string, path: string, body?: object) {
    let answer = JSON.parse((await send(method, `/1.0${path}`, body)).body);
    if (answer.type === "async") answer = JSON.parse((await send("GET", `${answer.operation}/wait`)).body);
    if (answer.error || answer.metadata?.err)
      throw new Error(`${method} ${path}: ${answer.error || answer.metadata.err}`);
    return answer.metadata;
  }

  return {
    url: `https://127.0.0.2:${(relay.address() as AddressInfo).port}`,
    socketPath,
    admin,
    send,
    /** A new restricted project, and `tls` for a client that may use only that. */
    async project(name: string, config: object = {}, request: CertificateRequest = {}) {
      const shared = { "features.images": "false", restricted: "true" };
      await admin("POST", "/projects", { name, config: { ...shared, ...config } });
      await admin("PUT", `/profiles/default?project=${name}`, await admin("GET", "/profiles/default"));
      await admin("POST", `/profiles?project=${name}`, { name: "empty" });
      const pair = await authority.issue({ commonName: name, ...request });
      const certificate = pair.cert.replace(/-----.*?-----|\s/g, "");
      await admin("POST", "/certificates", { type: "client", name, certificate, restricted: true, projects: [name] });
      return { ...pair, ca: readFileSync(join(directory, "lxd", "server.crt"), "utf8") };
    },
    /** The names of what a project keeps in the storage pool. */
    volumes: async (project: string) =>
      ((await admin("GET", `/storage-pools/default/volumes?recursion=1&project=${project}`)) as { name: string }[]).map(
        ({ name }) => name,
      ),
    async stop() {
      relay.close();
      child.stdin.end();
      await closed;
      rmSync(directory, { recursive: true, force: true });
    },
  };
}
