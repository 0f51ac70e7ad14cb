import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { packagePath } from "../support/package-path.js";
import { messageOf, plainText } from "../support/text.js";
import { packInstallation, readManifest, type Manifest } from "./pack-installation.js";

const TEMPLATE_FILES = [
  "README.md",
  "kubellows.yaml",
  "tsconfig.json",
  "src/driver.ts",
  "src/driver.test.ts",
  "src/folder-cloud.ts",
];

const TARBALL = "vendor/kubellows.tgz";

/** Writes a driver project into a directory that is new or empty. */
export async function driverNew(flags: { readonly directory: string }): Promise<number> {
  const directory = resolve(flags.directory);
  const shown = plainText(flags.directory);
  const fault = await faultOf(directory);
  if (fault) {
    process.stderr.write(`kubellows: ${shown} ${fault}, so nothing was written\n`);
    return 2;
  }
  for (const [path, content] of await projectFiles(basename(directory))) {
    await mkdir(dirname(join(directory, path)), { recursive: true });
    await writeFile(join(directory, path), content, { flag: "wx" });
  }
  process.stdout.write(`Wrote a driver project to ${shown}. In it, run:\n\n  npm install\n  npm test\n\n`);
  process.stdout.write("Then put your backend's calls into src/driver.ts.\n");
  return 0;
}

async function faultOf(directory: string): Promise<string | undefined> {
  try {
    // A repository that has just been made has nothing to lose.
    return (await readdir(directory)).some((name) => name !== ".git") ? "is not empty" : undefined;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") return undefined;
    return code === "ENOTDIR" ? "is not a directory" : `cannot be read (${messageOf(error)})`;
  }
}

async function projectFiles(folderName: string): Promise<Map<string, string | Buffer>> {
  const own = await readManifest();
  const files = new Map<string, string | Buffer>([
    ["package.json", `${JSON.stringify(manifestFor(folderName, own), null, 2)}\n`],
    // npm leaves a .gitignore out of a package, so it cannot be a template.
    [".gitignore", "node_modules/\ndist/\nstate/\ncloud/\n"],
    [TARBALL, await packInstallation(own)],
  ]);
  for (const path of TEMPLATE_FILES) files.set(path, await readFile(packagePath(`templates/driver/${path}`), "utf8"));
  return files;
}

function manifestFor(folderName: string, own: Manifest): object {
  const words = folderName
    .toLowerCase()
    .match(/[a-z0-9]+/g)
    ?.join("-");
  return {
    name: words === undefined || words === "kubellows" ? "kubellows-driver" : words,
    version: "0.1.0",
    private: true,
    type: "module",
    engines: own.engines,
    exports: "./dist/driver.js",
    // Without this, npm pack would leave out what .gitignore names.
    files: ["dist", "vendor"],
    scripts: {
      build: "tsc",
      prepack: "tsc",
      test: "tsc && node --test dist/driver.test.js",
      start: "tsc && kubellows serve --config kubellows.yaml",
    },
    // kubellows is on no registry, so a version range would fetch whatever a stranger has published under its name.
    dependencies: { kubellows: `file:${TARBALL}`, zod: own.dependencies.zod },
    devDependencies: { "@types/node": own.devDependencies["@types/node"], typescript: own.devDependencies.typescript },
  };
}
