import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { describe, expect, test } from "@jest/globals";
import { packagePath } from "../../src/support/package-path.js";
import { eventually } from "../support/eventually.js";
import { havePrograms } from "../support/programs.js";
import { providerClient } from "../support/provider-client.js";
import { scratchDirectory } from "../support/scratch.js";

const run = promisify(execFile);
const INSTALL_MS = 300_000;

async function install(source: string) {
  const cwd = scratchDirectory();
  writeFileSync(join(cwd, "package.json"), "{}");
  await run("npm", ["install", "--prefer-offline", "--no-audit", source], { cwd });
  return cwd;
}

/** The demo's groups, and the statuses of its page and the page's script. */
async function tryDemo(cwd: string) {
  const demo = spawn(join(cwd, "node_modules/.bin/kubellows"), ["demo", "--port", "0", "--http-port", "0"], { cwd });
  const closed = once(demo, "close");
  let output = "";
  for (const stream of [demo.stdout, demo.stderr]) stream.on("data", (text) => (output += text));
  try {
    await eventually(() => expect(output).toContain("Ctrl-C"));
    const client = providerClient(/groups on (\S+)\./.exec(output)![1]);
    const groups = await client.nodeGroups().finally(() => client.close());
    const page = /http:\S+/.exec(output)![0];
    const replies = await Promise.all([fetch(page), fetch(`${page}page/main.js`)]);
    return { groups: groups.map(({ id }) => id), statuses: replies.map(({ status }) => status) };
  } finally {
    demo.kill();
    await closed;
  }
}

/** The links in the installed README, docs and examples that lead to no file. */
function brokenLinks(root: string) {
  const pages = ["docs", "examples"].flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true, encoding: "utf8" }).map((file) => join(folder, file)),
  );
  return ["README.md", ...pages.filter((file) => file.endsWith(".md"))].flatMap((page) =>
    [...readFileSync(join(root, page), "utf8").matchAll(/\]\((?!\w+:)([^)#]+)[^)]*\)/g)]
      .filter(([, target]) => !existsSync(join(root, dirname(page), target)))
      .map(([, target]) => `${page}: ${target}`),
  );
}

(havePrograms("npm", "git") ? describe : describe.skip)("installed outside the checkout", () => {
  const working = { groups: ["workers", "batch", "gpu"], statuses: [200, 200] };

  test(
    "from a packed tarball, the demo runs, the docs' links work and the exports are the promised ones",
    async () => {
      const destination = scratchDirectory();
      // Without its scripts, because a rebuild would pull dist/ from under the other tests.
      await run("npm", ["pack", "--ignore-scripts", "--pack-destination", destination], { cwd: packagePath("") });
      const cwd = await install(join(destination, readdirSync(destination)[0]));
      expect(await tryDemo(cwd)).toEqual(working);
      expect(brokenLinks(join(cwd, "node_modules/kubellows"))).toEqual([]);
      const script = `for (const name of ["kubellows", "kubellows/testing"]) console.log(Object.keys(await import(name)).join())`;
      const { stdout } = await run(process.execPath, ["--input-type=module", "-e", script], { cwd });
      expect(stdout).toBe("DriverError,defineDriver,serve\nDriverTestError,testDriver\n");
    },
    INSTALL_MS,
  );

  test(
    "from a git URL, the demo runs",
    async () => {
      expect(await tryDemo(await install(`git+${pathToFileURL(packagePath(""))}`))).toEqual(working);
    },
    INSTALL_MS,
  );
});
