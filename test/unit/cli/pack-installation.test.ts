import { gunzipSync } from "node:zlib";
import { expect, it } from "@jest/globals";
import { packInstallation, readManifest } from "../../../src/cli/pack-installation.js";

/** The paths in a tarball, whose headers hold the folder, the name and the size. */
function pathsIn(tarball: Buffer) {
  const tar = gunzipSync(tarball);
  const field = (at: number, length: number) => tar.toString("utf8", at, at + length).split("\0")[0];
  const paths: string[] = [];
  for (let at = 0; field(at, 100); at += 512 * (1 + Math.ceil(parseInt(field(at + 124, 12), 8) / 512))) {
    paths.push(`${field(at + 345, 155)}/${field(at, 100)}`);
  }
  return paths;
}

it("understands every entry of the package's own files", async () => {
  expect(pathsIn(await packInstallation(await readManifest()))).toEqual(
    expect.arrayContaining(["package/dist/cli/main.js", "package/examples/incus/kubellows.yaml"]),
  );
}, 120_000);

it("leaves out what an entry excludes, at any depth below its directory", async () => {
  const files = ["examples/drivers/shell", "examples/incus", "templates", "!examples/**/shell", "!examples/**/driver"];
  const paths = pathsIn(await packInstallation({ ...(await readManifest()), files }));
  expect(paths.filter((path) => path.includes("examples"))).toEqual(["package/examples/incus/kubellows.yaml"]);
  expect(paths).toContain("package/templates/driver/src/driver.ts");
});
