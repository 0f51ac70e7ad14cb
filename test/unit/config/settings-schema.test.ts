import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, it } from "@jest/globals";
import { Ajv } from "ajv";
import { parse } from "yaml";
import { z } from "zod";
import { settingsSchema } from "../../../src/config/schema/settings-schema.js";
import { packagePath } from "../../../src/support/package-path.js";
import { load } from "./fixtures.js";

interface Described {
  description?: string;
  properties?: Record<string, Described>;
}

const { $schema, properties, ...rest } = z.toJSONSchema(settingsSchema, {
  // Every editor reads this draft.
  target: "draft-7",
  io: "input",
  unrepresentable: "any",
});
const generated = {
  $schema,
  title: "kubellows configuration",
  ...rest,
  properties: { $schema: { type: "string", description: "Where an editor finds this schema." }, ...properties },
  patternProperties: { "^x-": { description: "Ignored. A place for YAML anchors." } },
};
const file = packagePath("schemas/config.schema.json");
if (process.env.UPDATE_SCHEMAS) writeFileSync(file, `${JSON.stringify(generated, null, 2)}\n`);

const published = JSON.parse(readFileSync(file, "utf8"));
const manual = readFileSync(packagePath("docs/configuration.md"), "utf8");
const example = /```yaml\n(.*?)```/s.exec(manual)?.[1] ?? "";

describe("the published JSON Schema", () => {
  const accepts = new Ajv({ allowUnionTypes: true }).compile(published);

  it("is current (run this test with UPDATE_SCHEMAS=1 to write it)", () => {
    expect(published).toEqual(generated);
  });

  it.each([
    ["as it stands", example],
    ["with anchors and a $schema", `$schema: a\nx-a: 1\n${example}`],
    ["with an unquoted label", example.replace("tier: batch", "tier: 1.10")],
    ["with a taint as a map", example.replace('"dedicated=batch:NoSchedule"', "{ key: a, effect: NoExecute }")],
    ["with user data in a file", example.replace(/userData:.*/s, "userData: { file: a }")],
    ["with a packaged driver", example.replace("simulated", "npm:a")],
  ])("accepts the documented example %s", (_, text) => {
    accepts(parse(text));
    expect(accepts.errors).toBeNull();
  });

  it.each([
    ["pricePerHour", "pricePerHuor"],
    ["clusterName: prod", ""],
    ["maxSize: 10", "maxSize: -1"],
    ["NoSchedule", "NoShedule"],
    ["simulated", "simulate"],
  ])("rejects it with %j changed to %j", (right, wrong) => {
    expect(accepts(parse(example.replace(right, wrong)))).toBe(false);
  });
});

describe("the manual", () => {
  const keysOf = ({ properties = {} }: Described): [string, Described][] =>
    Object.entries(properties).flatMap(([key, value]) =>
      value.properties && !["capacity", "reserved"].includes(key)
        ? keysOf(value).map(([inner, leaf]): [string, Described] => [`${key}.${inner}`, leaf])
        : [[key, value]],
    );
  const { drivers, groups } = published.properties;
  const keys = [published, drivers.additionalProperties, groups.items].flatMap(keysOf);

  it("has an example that loads with no warning", async () => {
    const config = await load(example, { "tls.crt": "a", "tls.key": "b", "ca.crt": "c" });
    expect(config.warnings).toEqual([]);
  });

  it("names every key, and so does the schema's help", () => {
    expect(keys.map(([key]) => key)).toContain("joinToken.ttl");
    expect(keys.filter(([key, { description }]) => !description || !manual.includes(`\`${key}\``))).toEqual([]);
  });
});
