import { describe, expect, it } from "@jest/globals";
import { parse } from "yaml";
import { loadConfig } from "../../../src/config/load-config.js";
import { directoryWith, load, MINIMAL, problemsOf } from "./fixtures.js";

const utf16 = (text: string) => Buffer.from(text, "utf16le");
const json = JSON.stringify({ $schema: "./schema.json", ...parse(MINIMAL) }, null, "\t");

describe("a file as people save it", () => {
  it.each<[string, string | Buffer]>([
    ["a byte order mark", `\uFEFF${MINIMAL}`],
    ["CRLF", MINIMAL.replaceAll("\n", "\r\n")],
    ["CR", MINIMAL.replaceAll("\n", "\r")],
    ["UTF-16LE", utf16(`\uFEFF${MINIMAL}`)],
    ["UTF-16BE", utf16(`\uFEFF${MINIMAL}`).swap16()],
    ["UTF-16LE with no mark", utf16(MINIMAL)],
    ["UTF-16BE with no mark", utf16(MINIMAL).swap16()],
    ["a Latin-1 comment", Buffer.from(`# café\n${MINIMAL}`, "latin1")],
    ["JSON indented with tabs", json],
    ["JSON on one line", JSON.stringify(parse(MINIMAL))],
    ["document markers", `---\n# nothing\n---\n${MINIMAL}---\n`],
    ["a YAML 1.1 directive", `%YAML 1.1\n---\n${MINIMAL.replace("10", "010")}`],
    ["quoted numbers", MINIMAL.replace("10", '"10"').replace("4", '"4"')],
    ["switches as words", `${MINIMAL}    paused: no\n    deleteNodes: "true"\n`],
    ["empty sections", `${MINIMAL}      labels:\n      taints:\n    machine:\n    autoscaling:\nserver:\nstate:\n`],
    ["nulls", `${MINIMAL}      labels: null\n    pricePerHour: ~\n    machine: null\nhttp: null\n`],
    [
      "anchors and merge keys",
      `x-a: &a { maxSize: 3, minSize: 0 }\nx-b: &b { minSize: 2, driver: lab }\n` +
        MINIMAL.replace("    driver: lab\n", "").concat("    <<: [*a, *b]\n"),
    ],
  ])("gives the same result with %s", async (_, text) => {
    const [clean, variant] = await Promise.all([load(MINIMAL), load(text)]);
    expect(variant.clusterName).toBe("prod");
    expect(variant.groups).toEqual(clean.groups);
    expect(variant.warnings).toEqual([]);
  });

  it.each(["1.10", "010", "0x1F", "0o7", "1e3", "true", "False", "no", "2030-01-01", "12345678901234567890", ""])(
    "keeps the unquoted text '%s' in labels and taints",
    async (text) => {
      const key = text || "a";
      const { groups } = await load(
        `${MINIMAL}      labels:\n        ${key}: ${text}\n` +
          `      taints:\n        - key: ${key}\n          value: ${text}\n          effect: NoSchedule\n`,
      );
      expect(groups[0]?.template.labels).toEqual({ [key]: text });
      expect(groups[0]?.template.taints).toEqual([{ key, value: text || undefined, effect: "NoSchedule" }]);
    },
  );

  it("keeps names that look like numbers", async () => {
    const config = await load(MINIMAL.replace("prod", "007").replace("workers", "1e3").replaceAll("lab", "01"));
    expect(config).toMatchObject({
      clusterName: "007",
      drivers: [{ name: "01" }],
      groups: [{ id: "1e3", driver: "01" }],
    });
  });

  it("keeps the spelling of a value that comes through an alias", async () => {
    const { groups } = await load(`x-labels: &l { v: 1.10 }\n${MINIMAL}      labels: { <<: *l }\n`);
    expect(groups[0]?.template.labels).toEqual({ v: "1.10" });
  });
});

describe("a file that cannot be read", () => {
  const bomb = (first: string, next: (previous: string) => string) =>
    Array.from(
      { length: 12 },
      (_, n) =>
        `x-${n}: &a${n} ${
          n === 0
            ? first
            : next(
                Array(9)
                  .fill(`*a${n - 1}`)
                  .join(),
              )
        }`,
    )
      .join("\n")
      .concat("\n", MINIMAL);

  it.each<[string, string | Buffer, RegExp]>([
    ["nothing", "", /^k.yaml:\d+:\d+: the file is empty/],
    ["only comments", "# later\n", /the file is empty/],
    ["a list", "- a\n", /top level must be a map/],
    ["two documents", `${MINIMAL}---\n${MINIMAL}`, /^k.yaml:11:1: a second YAML document/],
    ["a tab", MINIMAL.replace("  lab:", "\tlab:"), /^k.yaml:3:1: .*a tab/],
    ["a no-break space", MINIMAL.replace("    maxSize", "    \u00a0maxSize"), /no-break space/],
    ["a no-break space after a key", MINIMAL.replace(": prod", ":\u00a0prod"), /^k.yaml:1:1: .*no-break space/],
    ["a Markdown fence", "```yaml\n" + MINIMAL + "```\n", /^k.yaml:1:1: .*Markdown fence/],
    ["a comment in JSON", json.replace("{", "{\n\t// note"), /^k.yaml:2:2: .*do not start a comment/],
    ["cut-off JSON", json.slice(0, -9), /not valid YAML or JSON/],
    ["Latin-1 in a value", Buffer.from(`${MINIMAL}    userData: café`, "latin1"), /userData: is not valid UTF-8/],
    ["binary data", Buffer.from([0x1f, 0x8b, 8, 0, 0, 0]), /not text in UTF-8 or UTF-16/],
    ["over 1 MiB", MINIMAL.padEnd(2 ** 20 + 1, "#"), /limit of 1 MiB/],
    ["too many values", `x-a: [${"1,".repeat(200_000)}]`, /^k.yaml: passes the limit of 200,000/],
    ["an alias bomb", bomb("[x]", (aliases) => `[${aliases}]`), /with aliases expanded/],
    ["a merge bomb", bomb("{}", (aliases) => `{ <<: [${aliases}] }`), /with aliases expanded/],
    ["a long text, many times", `x-a: &a ${"a".repeat(500_000)}\nx-b: [${"*a,".repeat(40)}]`, /with aliases expanded/],
    ["a long key above many values", `? ${"k".repeat(500_000)}\n: [${"1,".repeat(40)}]`, /or 16 MiB/],
    ["an alias of itself", "x-a: &a [*a]", /refers to itself/],
    ["a merge of itself", "x-a: &a { <<: *a }", /refers to itself/],
    ["deep nesting", "[".repeat(200) + "]".repeat(200), /nested/],
    ["a __proto__ key", `${MINIMAL}    machine: { __proto__: { a: 1 } }`, /cannot be used as a key/],
    ["an unquoted variable", `${MINIMAL}    userData: {{ kubellows.name }}`, /starts with \{\{ in quotes/],
  ])("is refused when it holds %s", async (_, text, problem) => {
    expect(await problemsOf(load(text))).toContainEqual(expect.stringMatching(problem));
  });

  it("has its lines counted right after a syntax error", async () => {
    const problems = await problemsOf(load(`// note\n{\n  "a": "b",\n  "c": {\n    "d": 1\n  }\n}\n`));
    expect(problems[0]).toMatch(/^k.yaml:1:1: .*do not start a comment/);
    expect(problems.at(-1)).toMatch(/^k.yaml:7:1: /);
    expect(problems.join()).not.toContain("no-break");
  });

  it("is accepted at exactly the size limit", async () => {
    expect((await load(MINIMAL.padEnd(2 ** 20, "#"))).groups).toHaveLength(1);
  });

  it("is named when it is missing or a directory", async () => {
    const directory = directoryWith({});
    await expect(loadConfig(`${directory}/gone`)).rejects.toThrow(`${directory}/gone: there is no such file`);
    await expect(loadConfig(directory)).rejects.toThrow("it is a directory");
  });

  it.each([
    "machine: { password: *hunter2 }",
    "machine: { password: !hunter2 }",
    "machine: { password: a,hunter2 }",
    "machine: { password:hunter2 }",
    'machine: { password: "\\xhunter2" }',
    'machine: { password: "a" hunter2 }',
    'machine: { password: "hunter2 }',
    "machine: { password: { env: $hunter2 } }",
    "userData: |hunter2",
    "userData: echo: hunter2",
    "userData:\n      hunter2: a",
    "userData: |\n      a\n    join --token hunter2: b",
    "userData: |\n      hunter2 {{ kubellows.nam }} hunter2",
  ])("does not quote the secret in %j", async (line) => {
    const problems = (await problemsOf(load(`${MINIMAL}    ${line}\n`))).join("\n");
    expect(problems).toMatch(/^k.yaml:1\d:/);
    expect(problems).not.toContain("hunter");
  });
});
