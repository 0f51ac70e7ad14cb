import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { describe, expect, it } from "@jest/globals";
import { packagePath } from "../../../src/support/package-path.js";
import { directoryWith, DRIVER_MODULE, MINIMAL } from "../config/fixtures.js";

const VALUES = `image:
  repository: registry.example.com/kubellows
config:
  clusterName: prod
  drivers:
    lab:
      use: simulated
  groups:
    - id: workers
      driver: lab
      maxSize: 10
      template:
        capacity: { cpu: 4, memory: 16Gi }
`;
const withHook = (url: string) => VALUES.replace("use: simulated", `use: webhook\n      options: { url: ${url} }`);
const withUserData = (file: string) => `${VALUES}      userData: { file: ${file} }\n`;

/** Runs in a directory with these files, and with no variables. */
function validate(args: string, files: Record<string, string> = {}, input?: string) {
  const command = [packagePath("dist/cli/main.js"), "validate", ...args.split(" ")];
  const options = { encoding: "utf8", cwd: directoryWith(files), env: {}, input } as const;
  const { status, stdout, stderr } = spawnSync(process.execPath, command, options);
  return `${status} ${stdout}${stderr}`;
}
const check = (text: string, flags = "", files = {}) =>
  validate(`--values v.yaml${flags}`, { "v.yaml": text, ...files });

describe("validate --values", () => {
  it("passes the example, to which the chart adds TLS, the cluster and the state", () => {
    const example = readFileSync(packagePath("examples/manifests/values.yaml"), "utf8");
    expect(check(example)).toBe("0 v.yaml is valid: 1 group, 1 driver, 0 warnings\n");
  });

  it.each([
    [
      "a minimum above the maximum",
      `${VALUES}      minSize: 20\n`,
      /v.yaml:14:7: config.groups\[0\].minSize: .*maxSize/,
    ],
    ["a misspelt value", `${VALUES}replica: 3\n`, /v.yaml:14:1: replica: .*did you mean replicas\?/],
    [
      "a key that the chart sets",
      `${VALUES}  server: { insecure: true }\n`,
      /:14:13: config.server.insecure: remove it/,
    ],
    ["a label that Helm reads as a switch", `${VALUES}        labels: { gpu: no }\n`, /:14:19: .*labels.gpu: .*quotes/],
    ["no configuration", "replicas: 1\n", /config.clusterName/],
    ["a list", "- 1\n", /must be object/],
    ["a file name that leaves the folder", `${VALUES}files: { ../a: b }\n`, /files: /],
    [
      "a mistake in one of its files",
      `${withUserData("./a")}files: { a: "{{ kubellows.nam }}" }\n`,
      /did you mean name/,
    ],
  ])("refuses %s, and names the line", (_, text, message) => {
    expect(check(text)).toMatch(new RegExp(`^2 .*${message.source}`, "s"));
  });

  it("lays a later file over an earlier one, and blames the one that sets the key", () => {
    expect(check(VALUES, " --values b.yaml", { "b.yaml": "\nconfig:\n  logLevel: loud\n" })).toMatch(
      /b.yaml:3:3: config.logL/,
    );
    const mended = check(`${VALUES}  logLevel: loud\n`, " --values b.yaml", { "b.yaml": "config: { logLevel: null }" });
    expect(mended).toMatch(/^0 v.yaml with b.yaml is valid/);
  });

  it("takes files with commas between them, and ones that override nothing, but not an empty pipe", () => {
    const files = { "empty.yaml": "", "note.yaml": "---\n# Nothing differs here.\n" };
    expect(check(VALUES, ",empty.yaml --values note.yaml", files)).toMatch(/^0 v.yaml with empty.yaml with note.yaml /);
    expect(check("")).toMatch(/^2 .*clusterName/s);
    expect(validate("--values v.yaml --values -", { "v.yaml": VALUES }, "")).toMatch(/^2 .*stdin is empty/s);
  });

  it.each([
    ["--values v.yaml --config v.yaml", "pass either --config or --values"],
    ["--config v.yaml --set-file files.a=b", "--set-file goes with --values"],
    ["--values v.yaml --set-file a", "--set-file takes files.NAME=PATH or driverFiles.NAME=PATH"],
  ])("blames the flags, not the configuration, for %s", (args, message) => {
    expect(validate(args, { "v.yaml": VALUES }).trim()).toBe(`2 kubellows: ${message}`);
  });

  it("loads a driver from --set-file, which can import kubellows, and warns of what Helm respells", () => {
    const text = VALUES.replace("use: simulated", "use: /etc/kubellows/d.mjs\n      options: { release: 22.10 }");
    const files = { "own.mjs": `import "kubellows"; ${DRIVER_MODULE}` };
    expect(check(text, " --set-file driverFiles.d\\.mjs=own.mjs", files)).toMatch(
      /^0 .*:8:18: .*Helm reads this as a number/s,
    );
    expect(check(text, "", { "d.mjs": DRIVER_MODULE })).toMatch(/^2 .*no module at \/etc\/kubellows\/d.mjs/s);
  });

  it("takes variables from extraEnv, and the files of existingSecrets from beside the values", () => {
    const extraEnv = (value: string) => `${withHook("{ env: URL }")}extraEnv: [{ name: URL, value: "${value}" }]\n`;
    expect(check(extraEnv("https://a.example"))).toMatch(/^0 .*0 warnings/);
    expect(check(extraEnv("nonsense"))).toMatch(/^2 .*options.url/s);
    const text = `${withHook("{ file: ./url }")}existingSecrets: [hook]\n`;
    expect(check(text, "", { url: "https://a.example" })).toMatch(/^0/);
    expect(check(text)).toMatch(/^2 .*cannot read \/etc\/kubellows\/url/s);
  });
});

describe("validate --no-secrets", () => {
  const secret = `${withHook("{ file: ./url }")}existingSecrets: [hook]\n`;

  it("names what it passed over, and still finds every other mistake", () => {
    expect(check(secret, " --no-secrets")).toMatch(/^0 .*not checked: \.\/url\n$/s);
    expect(check(secret.replace("options: {", "options: { urll: a,"), " --no-secrets")).toMatch(
      /^2 .*1 problem.*urll/s,
    );
  });

  it("knows what the pod would lack too", () => {
    expect(check(withUserData("./a"), " --no-secrets", { a: "b" })).toMatch(/^2 .*cannot read \/etc\/kubellows\/a/s);
    expect(check(withHook("{ env: URL }"), " --no-secrets")).toMatch(/^0 .*neither extraEnv nor extraEnvFrom/s);
  });

  it("passes over the certificates, kubeconfig and user data of a configuration", () => {
    const rest = "server: { tls: { cert: a, key: b, clientCa: c } }\nkubernetes: { kubeconfig: d }\n";
    const files = { "k.yaml": `${MINIMAL}    userData: { env: DATA }\n${rest}`, "driver.mjs": DRIVER_MODULE };
    expect(validate("--config k.yaml --no-secrets", files)).toMatch(/^0 .*\$DATA/s);
    expect(validate("--config k.yaml", files)).toMatch(/^2 .*5 problems/);
  });
});

describe("validate with -", () => {
  it("reads standard input, with paths from the working directory", () => {
    expect(validate("--config -", { "driver.mjs": DRIVER_MODULE }, MINIMAL)).toMatch(/^0 stdin is valid/);
    expect(validate("--values -", {}, `\uFEFF${VALUES}      minSize: 20\n`.replaceAll("\n", "\r\n"))).toMatch(
      /stdin:14:7: /,
    );
  });

  it("refuses nothing at all, too much, and two subjects", () => {
    expect(validate("--values -", {}, "")).toMatch(/^2 .*is empty/s);
    expect(validate("--config -", {}, "#".repeat(2 ** 20 + 1))).toMatch(/^2 .*limit of 1 MiB/s);
    expect(validate("--config - --values -", {}, VALUES)).toMatch(/^2 .*either --config or --values/s);
  });
});
