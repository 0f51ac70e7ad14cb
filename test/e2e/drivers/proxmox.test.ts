import { spawn, type ChildProcess } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "@jest/globals";
import { httpRequest } from "../../../src/drivers/kit/http-request.js";
import driver from "../../../src/drivers/built-in/proxmox/index.js";
import { packagePath } from "../../../src/support/package-path.js";
import { testDriver } from "../../../src/testing/index.js";
import { certificateAuthority, writeKeyPair } from "../../support/certificates.js";
import { openHypervisor, refusal, spareAddresses } from "../../support/hypervisor.js";
import { findProgram, havePrograms } from "../../support/programs.js";
import { scratchDirectory } from "../../support/scratch.js";

const machine = { template: "debian", seedStorage: "local" };

(havePrograms("fakepve") ? describe : describe.skip)("the proxmox driver on fakepve", () => {
  let server: ChildProcess;
  let options: { url: string; tls: { ca: string } } & Record<string, unknown>;
  let fingerprint: string;

  beforeAll(async () => {
    const directory = scratchDirectory();
    const authority = await certificateAuthority();
    const pair = await authority.issue();
    const { cert, key } = writeKeyPair(directory, "pve", pair);
    const ca = authority.cert;
    fingerprint = new X509Certificate(pair.cert).fingerprint256;
    // Its command line cannot set up tokens, so this takes the interpreter of the environment that it is in.
    const python = join(dirname(realpathSync(findProgram("fakepve")!)), "python3");
    server = spawn(python, [packagePath("test/support/fakepve-cluster.py"), cert, key], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    const url = String((await once(server.stdout!, "data"))[0]).trim();
    options = { url, tokenId: "kubellows@pve!scaler", tokenSecret: "secret", region: "lab", pool: "k8s", tls: { ca } };
  });
  afterAll(async () => {
    server.kill();
    await once(server, "exit");
  });

  const open = (overrides = {}) => openHypervisor(driver, { ...options, ...overrides }, machine);

  async function observe(path: string) {
    const { body } = await httpRequest(new URL(`${options.url}/api2/json${path}`), {
      method: "GET",
      headers: { Authorization: "PVEAPIToken=root@pam!observer=secret" },
      tls: options.tls,
      signal: AbortSignal.timeout(30_000),
    });
    return JSON.parse(body).data;
  }
  const volumes = async () =>
    [
      ...(await observe("/nodes/pve1/storage/local/content")),
      ...(await observe("/nodes/pve1/storage/local-lvm/content")),
    ]
      .map(({ volid }) => volid)
      .sort();

  it("passes the conformance kit with the documented privileges, and leaves no volume", async () => {
    const before = await volumes();
    await testDriver({
      driver,
      options,
      machine,
      userData: "#cloud-config\n",
      strict: true,
      machines: 4,
      addresses: spareAddresses(4),
    });
    expect(await volumes()).toEqual(before);
  }, 120_000);

  it("makes a full clone of the template's size with its seed, on the node that is asked for", async () => {
    const proxmox = await open({ tls: { fingerprint } });
    const scope = {
      machine: { template: 9000, nodes: ["pve2"], fullClone: true, storage: "local-lvm" },
      capacity: { cpu: "3", memory: "2Gi", "ephemeral-storage": "10Gi" },
    };
    const { id } = await proxmox.create("node-1", scope);
    const config = await observe(`/nodes/pve2/qemu/${id}/config`);
    expect(config).toMatchObject({
      cores: "3",
      sockets: "1",
      memory: "2048",
      ide2: expect.stringMatching(/^local:iso\/node-1-.*media=cdrom/),
    });
    const systemUuid = config.smbios1.replace("uuid=", "");
    expect(await proxmox.list(scope)).toEqual([
      { name: "node-1", id, state: "running", providerId: `proxmox://lab/${id}`, systemUuid },
    ]);
    await proxmox.delete("node-1", scope);
    expect(await proxmox.list(scope)).toEqual([]);
  });

  it("adopts, releases and deletes a VM that was there before", async () => {
    const proxmox = await open();
    const adopted = { machine: { adopt: ["old", "debian"] } };
    const released = { machine: { release: ["old"] } };
    await expect(proxmox.delete("old")).rejects.toMatchObject({ driverCode: "conflict" });
    await expect(proxmox.delete("old", released)).rejects.toMatchObject({ driverCode: "conflict" });
    expect(await proxmox.list(released)).toMatchObject([{ name: "old", state: "running", disabled: true }]);
    expect(await proxmox.list(adopted)).toMatchObject([{ name: "old", providerId: "proxmox://lab/120" }]);
    await proxmox.delete("old", { ...adopted, id: "120" });
    expect(await volumes()).toEqual(["local-lvm:base-9000-disk-0"]);
  });

  it.each([
    ["a wrong secret", { tokenSecret: "wrong" }, refusal("rejected", /refused the token kubellows@pve!scaler/)],
    [
      "a token that sees nothing",
      { tokenId: "kubellows@pve!blind" },
      refusal("rejected", /lacks VM.Audit on \/pool\/k8s/),
    ],
    ["an unknown authority", { tls: {} }, refusal("unavailable", /cannot connect .*certificate/)],
    ["another certificate", { tls: { fingerprint: "00".repeat(32) } }, refusal("unavailable", /not the pinned one/)],
  ])("names %s in the first listing", async (_case, overrides, error) => {
    await expect((await open(overrides)).list()).rejects.toMatchObject(error);
  });
});
