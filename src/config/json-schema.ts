import { z } from "zod";
import { settingsSchema } from "./settings-schema.js";

/** The contents of schemas/config.schema.json. Draft 7, because every editor reads it. */
export function configJsonSchema(): object {
  const { $schema, properties, ...rest } = z.toJSONSchema(settingsSchema, {
    target: "draft-7",
    io: "input",
    unrepresentable: "any",
  });
  return {
    $schema,
    title: "kubellows configuration",
    ...rest,
    properties: { $schema: { type: "string", description: "Where an editor finds this schema." }, ...properties },
    patternProperties: { "^x-": { description: "Ignored. A place for YAML anchors." } },
  };
}
