import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "@jest/globals";
import { parse } from "yaml";
import { noCloudSeed } from "../../../src/drivers/kit/hypervisor/nocloud-seed.js";
import { havePrograms } from "../../support/programs.js";
import { scratchDirectory } from "../../support/scratch.js";

(havePrograms("bsdtar", "blkid") ? describe : describe.skip)("a NoCloud seed, read by libarchive and blkid", () => {
  it.each([0, 1, 1024, 1025, 300_000])("holds the hostname and %i characters of user data", (length) => {
    const image = join(scratchDirectory(), "seed.iso");
    const userData = "é".repeat(length);
    writeFileSync(image, noCloudSeed({ name: "1e3", userData }, "version: 2\n"));
    const folder = scratchDirectory();
    execFileSync("bsdtar", ["-xf", image, "-C", folder]);
    const read = (file: string) => readFileSync(join(folder, file), "utf8");

    expect(execFileSync("blkid", ["-p", "-o", "export", image], { encoding: "utf8" })).toMatch(/^LABEL=cidata$/m);
    expect(readdirSync(folder).sort()).toEqual(["meta-data", "network-config", "user-data"]);
    expect(parse(read("meta-data"))).toEqual({ "instance-id": "1e3", "local-hostname": "1e3", hostname: "1e3" });
    expect([read("user-data"), read("network-config")]).toEqual([userData, "version: 2\n"]);
  });
});
