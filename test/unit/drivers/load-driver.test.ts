import { join } from "node:path";
import { describe, expect, it } from "@jest/globals";
import { BUILT_IN_DRIVERS, loadDriver } from "../../../src/drivers/runtime/load-driver.js";
import { eventually } from "../../support/eventually.js";
import { FakeClock } from "../../support/fake-clock.js";
import { directoryWith, DRIVER_MODULE } from "../config/fixtures.js";

describe("loadDriver", () => {
  it.each(BUILT_IN_DRIVERS)("loads the built-in %s", async (name) => {
    expect(await loadDriver(name, "/", {})).toHaveProperty("open", expect.any(Function));
  });

  it("gives up on a module whose import never ends", async () => {
    const clock = new FakeClock();
    const directory = directoryWith({ "a.mjs": `await new Promise(() => {}); ${DRIVER_MODULE}` });
    let failure = "";
    loadDriver("./a.mjs", directory, {}, clock).catch((error) => (failure = error.message));
    await eventually(() => clock.advance(20_000).then(() => expect(failure).toMatch(/a.mjs: .*not finish within 20s/)));
  });

  it("lets the options pick a built-in's kind", async () => {
    expect((await loadDriver("simulated", "/", { kind: "pool" })).kind).toBe("pool");
  });

  it("loads a module by a path from the configuration's directory", async () => {
    const directory = directoryWith({
      "my drivers/a.mjs": DRIVER_MODULE,
      "b.cjs": `exports.__esModule = true; exports.default = { kind: "pool", open() {} };`,
    });
    expect((await loadDriver("my drivers/a.mjs", directory, {})).kind).toBe("machines");
    expect((await loadDriver("b.cjs", directory, {})).kind).toBe("pool");
  });

  it("prefers a package near the configuration to its own, and honours its exports", async () => {
    const directory = directoryWith({
      "node_modules/yaml/package.json": JSON.stringify({ name: "yaml", exports: { import: "./lib/driver.mjs" } }),
      "node_modules/yaml/lib/driver.mjs": DRIVER_MODULE,
    });
    expect((await loadDriver("npm:yaml", join(directory, "etc"), {})).kind).toBe("machines");
    await expect(loadDriver("npm:yaml/lib/driver.mjs", directory, {})).rejects.toThrow(/not defined by "exports"/);
  });

  it("falls back to the packages beside itself", async () => {
    await expect(loadDriver("npm:fastest-levenshtein", directoryWith({}), {})).rejects.toThrow(/has no kind/);
  });

  it.each<[string, RegExp]>([
    ["libvrit", /not a built-in driver; did you mean libvirt\?/],
    ["@acme/driver", /npm:PACKAGE/],
    ["./gone.js", /there is no module at .*gone.js/],
    ["./", /is a directory/],
    ["npm:@acme/not-installed", /cannot find the package @acme\/not-installed; install it/],
    ["npm:driver@1.0.0", /with no version/],
    ["npm:node:fs", /name of an installed package/],
  ])("says why %s cannot be found", async (use, message) => {
    await expect(loadDriver(use, directoryWith({}), {})).rejects.toThrow(message);
  });

  it.each<[string, RegExp]>([
    ["export const driver = {};", /has no default export/],
    ["export default () => {};", /must be an object with kind and open/],
    [`export default { kind: "machine", open() {} };`, /unknown kind machine; did you mean machines\?/],
    [`export default { kind: "pool" };`, /has no open function/],
    [`export default { kind: "pool", open() {}, optionsSchema: {} };`, /optionsSchema .* is not a Standard Schema/],
    [`throw new Error("no licence");`, /cannot load .*a.mjs: no licence/],
  ])("says what is wrong with the module %s", async (source, message) => {
    await expect(loadDriver("./a.mjs", directoryWith({ "a.mjs": source }), {})).rejects.toThrow(message);
  });
});
