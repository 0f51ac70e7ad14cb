import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, describe, expect, test } from "@jest/globals";
import { findCluster } from "../../../src/cluster/api/find-cluster.js";
import { IdentityServers } from "../../support/identity-server.js";
import { havePrograms } from "../../support/programs.js";
import { scratchDirectory } from "../../support/scratch.js";
import { kubeconfigForms, type Form } from "./kubeconfig-forms.js";

const canRun = havePrograms("kubectl", "openssl");
const servers = new IdentityServers();
const forms = canRun ? await kubeconfigForms(servers) : { "any form": { files: {} } };
afterAll(() => servers.stop());

type Client = (flags: Record<string, string>, env: NodeJS.ProcessEnv) => Promise<unknown>;

const kubectl: Client = async (flags, env) => {
  const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
  const { stdout } = await promisify(execFile)("kubectl", [...args, "get", "--raw", "/whoami"], { env });
  return JSON.parse(stdout) as unknown;
};

const ours: Client = async (flags, env) => {
  const client = await findCluster(flags, env);
  return client.request({ method: "GET", path: "/whoami", timeoutMs: 50_000 }).finally(() => client.close());
};

/** Each client gets a home of its own, and nothing of the real environment but PATH. */
async function connect(client: Client, { files, env = {}, flags = {} }: Form) {
  const HOME = scratchDirectory();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(HOME, path)), { recursive: true });
    writeFileSync(join(HOME, path), content, { mode: 0o700 });
  }
  const atHome = (values: Record<string, string>) =>
    Object.fromEntries(Object.entries(values).map(([name, value]) => [name, value.replaceAll("~", HOME)]));
  const seen = await client(atHome(flags), { HOME, PATH: process.env.PATH, ...atHome(env) });
  const rotatedToken =
    ".kube/config" in files && readFileSync(join(HOME, ".kube/config"), "utf8").includes("refresh-token: second");
  return { seen, tunnels: [...new Set(servers.tunnels.splice(0))], rotatedToken };
}

(canRun ? describe : describe.skip)("kubellows and kubectl", () => {
  const all = Object.entries<Form>(forms);

  test.each(all.filter(([, { sees }]) => sees || !canRun))("are the same to the server with %s", async (_, form) => {
    const theirs = await connect(kubectl, form);
    expect(theirs.seen).toMatchObject(form.sees ?? {});
    expect(await connect(ours, form)).toEqual(theirs);
  });

  test.each(all.filter(([, { sees }]) => !sees))("both refuse %s", async (_, form) => {
    await expect(connect(kubectl, form)).rejects.toThrow(/certificate|exec|refresh-token/);
    await expect(connect(ours, form)).rejects.toThrow(/certificate|exec plugin|OIDC/);
  });
});
