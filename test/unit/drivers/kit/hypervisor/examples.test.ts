import { afterEach, expect, it } from "@jest/globals";
import { loadConfig } from "../../../../../src/config/load-config.js";
import { packagePath } from "../../../../../src/support/package-path.js";

afterEach(() => void delete process.env.PROXMOX_TOKEN_SECRET);

it.each(["libvirt", "proxmox", "incus"])("loads the %s example", async (name) => {
  process.env.PROXMOX_TOKEN_SECRET = "secret";
  const { groups } = await loadConfig(packagePath(`examples/${name}/kubellows.yaml`));
  expect(groups[0].machine).toMatchObject({ memory: 8 * 2 ** 30 });
  expect(groups[0].userData?.render({ name: "n1", joinToken: "abc.def" })).toContain("--token abc.def");
});
