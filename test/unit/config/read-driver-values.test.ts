import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { describe, expect, it } from "@jest/globals";
import { z } from "zod";
import { configPath } from "../../../src/drivers/kit/config-path.js";
import { duration } from "../../../src/drivers/kit/duration-schema.js";
import { directoryWith, load, MINIMAL, problemsOf, read } from "./fixtures.js";

const foreignSchema = (validate: (value: never) => unknown) => ({ "~standard": { version: 1, vendor: "x", validate } });

describe("a driver's schemas", () => {
  it("give options and machine their final form, also after an asynchronous step", async () => {
    const later = z.string().refine(() => setImmediate(true));
    const config = await read({
      definition: {
        optionsSchema: z.object({ ca: later.pipe(configPath()) }),
        machineSchema: z.object({ wait: duration(), idle: duration(), cores: z.int(), zone: z.string() }),
      },
      driver: { options: { ca: "ca.crt" } },
      group: { machine: { wait: "1m 30s", idle: 0, cores: "2", zone: 1 } },
    });
    expect(config.drivers[0]?.options).toEqual({ ca: "/etc/kubellows/ca.crt" });
    expect(config.groups[0]?.machine).toEqual({ wait: 90_000, idle: 0, cores: 2, zone: "1" });
  });

  it("get a number's very spelling when they want text, whatever their library", async () => {
    const driver = `export default { kind: "machines", open() {}, machineSchema: { "~standard": { version: 1, vendor: "x",
      validate: async (value) => typeof value.password === "string" ? { value } :
        { issues: [{ message: "no", path: [{ key: "password" }] }] } } } };`;
    const config = await load(`${MINIMAL}    machine: { password: 007123 }`, { "driver.mjs": driver });
    expect(config.groups[0]?.machine).toEqual({ password: "007123" });
    expect(config.secrets).toEqual(["007123"]);
  });

  it("draw a warning only when either reading of a number would do", async () => {
    const loose = await load(`${MINIMAL}    machine: { image: 22.10, cores: 2 }`);
    expect(loose.warnings).toEqual([expect.stringMatching(/:11:16: groups\[0\].machine.image: is read as a number/)]);
    const typed = await load(MINIMAL.replace("./driver.mjs", "simulated\n    options: { failureRate: 0.10 }"));
    expect(typed.warnings).toEqual([]);
  });

  it("have mistyped keys named inside lists and unions", async () => {
    const host = z.union([z.string(), z.strictObject({ address: z.string() })]);
    const definition = { machineSchema: z.strictObject({ hosts: z.array(host) }) };
    expect(await problemsOf(read({ definition, group: { machine: { hosts: ["a", { adress: "b" }] } } }))).toEqual([
      "groups[0].machine.hosts[1].adress: unknown key; did you mean address?",
    ]);
  });

  it("cannot leak a secret by quoting it or by throwing it", async () => {
    const definition = {
      optionsSchema: foreignSchema(({ token }) => ({ issues: [{ message: `got ${token}`, path: ["token"] }] })),
      machineSchema: foreignSchema(({ password }) => Promise.reject(new Error(`bad ${password}`))),
    };
    const parts = {
      definition,
      driver: { options: { token: "hunter2" } },
      group: { machine: { password: "hunter3" } },
    };
    expect(await problemsOf(read(parts))).toEqual([
      "drivers.lab.options.token: got [redacted]",
      "groups[0].machine: the driver's schema threw: bad [redacted]",
    ]);
  });
});

describe("secrets", () => {
  test("include the text between a template's variables, since the rendered line differs from the written one", async () => {
    const { secrets } = await read({ group: { userData: "join --password hunter2 --name {{ kubellows.name }} -v" } });
    expect(secrets.slice(1)).toEqual(["join --password hunter2 --name "]);
  });

  it("are read from the environment and from files, at any depth", async () => {
    process.env.KUBELLOWS_TEST_SECRET = "from-env";
    const directory = directoryWith({ unix: " two \n\n", windows: Buffer.from("\uFEFFpäss\r\n", "utf16le") });
    const config = await read({
      directory,
      driver: { options: { a: { env: "KUBELLOWS_TEST_SECRET" } } },
      group: { machine: { hosts: [{ b: { file: "unix" }, c: { file: "windows" } }] } },
    });
    expect(config.drivers[0]?.options).toEqual({ a: "from-env" });
    expect(config.groups[0]?.machine).toEqual({ hosts: [{ b: " two \n", c: "päss" }] });
    expect(config.secrets).toEqual(["from-env", " two \n", "päss"]);
    expect(config.files).toEqual([join(directory, "unix"), join(directory, "windows")]);
  });

  it("include plain values under telling keys, passwords in URLs and user data", async () => {
    const options = { bmcPassword: "a", api_key: "b", tokenId: "public", url: "https://me:c@example.com/", user: "me" };
    expect((await read({ driver: { options }, group: { userData: "d" } })).secrets).toEqual(["a", "b", "c", "d"]);
  });

  it("do not include a driver's lone option that is named file", async () => {
    expect((await read({ driver: { options: { file: "db.json" } } })).drivers[0]?.options).toEqual({ file: "db.json" });
  });

  it("that cannot be read are reported once each, beside the schema's other problems", async () => {
    const directory = directoryWith({ blank: "\n" });
    const secret = z.string().min(1);
    const optionsSchema = z.object({ a: secret, b: secret, c: secret, d: secret, port: z.int() });
    const options = { a: { env: "KUBELLOWS_UNSET" }, b: { file: "gone" }, c: { file: "blank" }, d: { Env: "A" } };
    expect(await problemsOf(read({ directory, definition: { optionsSchema }, driver: { options } }))).toEqual([
      "drivers.lab.options.a: the environment variable KUBELLOWS_UNSET is not set",
      `drivers.lab.options.b: cannot read ${directory}/gone: there is no such file`,
      `drivers.lab.options.c: ${directory}/blank is empty`,
      "drivers.lab.options.d: must be text; a secret is exactly { env: NAME } or { file: PATH }",
      "drivers.lab.options.port: is required",
    ]);
  });
});

describe("what counts as a change", () => {
  const revision = async (group: object, more = {}) => (await read({ group, ...more })).groups[0]?.revision;
  const fingerprint = async (driver: object, more = {}) => (await read({ driver, ...more })).drivers[0]?.fingerprint;

  it("is, for a rotated secret, the driver's fingerprint but not the group's revision", async () => {
    const [before, after] = ["old", "new"].map((secret) => ({ directory: directoryWith({ secret }) }));
    const values = { key: { file: "secret" } };
    expect(await revision({ machine: values }, before)).toBe(await revision({ machine: values }, after));
    expect(await revision({ machine: { password: "old" } })).toBe(await revision({ machine: { password: "new" } }));
    expect(await fingerprint({ options: values }, before)).not.toBe(await fingerprint({ options: values }, after));
  });

  it("is machine or user data, but not order, quoting, sizes, adopt or release", async () => {
    const machine = { image: "a", cores: 2 };
    const base = await revision({ machine });
    expect(await revision({ machine: { cores: "2", image: "a", adopt: ["x"], release: ["y"] }, maxSize: 3 })).toBe(
      base,
    );
    expect(await revision({ machine: { ...machine, image: "b" } })).not.toBe(base);
    expect(await revision({ machine, userData: "a" })).not.toBe(await revision({ machine, userData: "b" }));
  });

  it("is never a host that is added to a pool", async () => {
    const pool = { definition: { kind: "pool" } };
    expect(await revision({ machine: { hosts: ["a"] } }, pool)).toBe(
      await revision({ machine: { hosts: ["a", "b"] } }, pool),
    );
  });

  it("is a driver's limit, but not a default that is spelled out", async () => {
    expect(await fingerprint({ timeout: "300s" })).toBe(await fingerprint({}));
    expect(await fingerprint({ timeout: "301s" })).not.toBe(await fingerprint({}));
  });
});
