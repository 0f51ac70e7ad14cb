import { execFile, spawnSync } from "node:child_process";
import { cpSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { packagePath } from "../../../src/support/package-path.js";
import { writeImage } from "../../support/kubelet-machines.js";
import { scratchDirectory } from "../../support/scratch.js";

export interface Image {
  readonly archive: string;
  /** Its name in the archive. */
  readonly name: string;
  /** The name that the documentation gives it. A node that has it pulls nothing. */
  readonly alias: string;
}

/** Builds the Dockerfile of a source tree. */
export async function buildImage(tag: string, context = packagePath("")): Promise<Image> {
  const store = process.env.KUBELLOWS_TEST_IMAGE_STORE ?? scratchDirectory();
  mkdirSync(store, { recursive: true });
  const command = [packagePath("test/pods/support/build-image.sh"), store, context, tag];
  const { stdout } = await promisify(execFile)("bash", command, { maxBuffer: 2 ** 26 });
  return { archive: stdout.trim(), name: `localhost/kubellows:${tag}`, alias: `registry.example.com/kubellows:${tag}` };
}

/** A binary, laid out as in upstream's image. Whatever its version, it stands in for the one that install.md names. */
export function autoscalerImage(binary: string): Image {
  const directory = scratchDirectory();
  const root = join(directory, "root");
  cpSync(binary, join(root, "cluster-autoscaler"), { dereference: true });
  for (const library of spawnSync("ldd", [binary], { encoding: "utf8" }).stdout.match(/\/\S+/g) ?? []) {
    cpSync(library, join(root, library), { dereference: true });
  }
  const name = "localhost/cluster-autoscaler:test";
  writeImage(directory, "autoscaler.tar", name, { WorkingDir: "/" });
  const alias = "registry.k8s.io/autoscaling/cluster-autoscaler:v1.36.1";
  return { archive: join(directory, "autoscaler.tar"), name, alias };
}
