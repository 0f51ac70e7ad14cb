import { readdir, readFile, stat } from "node:fs/promises";
import { posix } from "node:path";
import { gzipSync } from "node:zlib";
import { packagePath } from "../support/package-path.js";

export interface Manifest {
  readonly engines: object;
  readonly files: readonly string[];
  readonly scripts?: object;
  readonly dependencies: Readonly<Record<string, string>>;
  readonly devDependencies: Readonly<Record<string, string>>;
}

const BLOCK = 512;

export async function readManifest(): Promise<Manifest> {
  return JSON.parse(await readFile(packagePath("package.json"), "utf8")) as Manifest;
}

/**
 * This installation as a tarball that npm can install. `npm pack` and a `file:` link to the directory would both run
 * the `prepare` script, which fails where there are no sources, and npm 10 does so even under --ignore-scripts.
 */
export async function packInstallation({ scripts, ...manifest }: Manifest): Promise<Buffer> {
  const entries = [tarEntry("package.json", Buffer.from(JSON.stringify(manifest, null, 2)))];
  const exclusions = manifest.files.filter((pattern) => pattern.startsWith("!"));
  for (const pattern of manifest.files.filter((pattern) => !exclusions.includes(pattern))) {
    for (const path of await filesAt(pattern)) {
      if (exclusions.some((exclusion) => excludes(exclusion, path))) continue;
      entries.push(tarEntry(path, await readFile(packagePath(path))));
    }
  }
  return gzipSync(Buffer.concat([...entries, Buffer.alloc(2 * BLOCK)]));
}

/** Understands a name at any depth below a directory. */
function excludes(exclusion: string, path: string): boolean {
  const [directory = "", name = ""] = exclusion.slice(1).split("/**/");
  return path.startsWith(`${directory}/`) && path.slice(directory.length).split("/").includes(name);
}

/** Understands a file, a directory and `directory/*.extension`. */
async function filesAt(pattern: string): Promise<string[]> {
  const [path = "", extension = ""] = pattern.split("/*");
  if ((await stat(packagePath(path))).isFile()) return [path];
  const names = (await readdir(packagePath(path))).filter((name) => name.endsWith(extension)).sort();
  return (await Promise.all(names.map((name) => filesAt(`${path}/${name}`)))).flat();
}

/** A header in the POSIX ustar format, the content, and padding. */
function tarEntry(path: string, content: Buffer): Buffer {
  const header = Buffer.alloc(BLOCK);
  const octal = (value: number, digits: number): string => value.toString(8).padStart(digits, "0");
  header.write(posix.basename(path), 0);
  header.write(octal(0o644, 7), 100);
  header.write(octal(content.length, 11), 124);
  header.write("0", 156);
  header.write("ustar\u000000", 257);
  header.write(posix.join("package", posix.dirname(path)), 345);
  // The checksum is taken with its own field blank.
  header.fill(" ", 148, 156);
  const checksum = header.reduce((sum, byte) => sum + byte, 0);
  header.write(`${octal(checksum, 6)}\0`, 148);
  return Buffer.concat([header, content, Buffer.alloc((BLOCK - (content.length % BLOCK)) % BLOCK)]);
}
