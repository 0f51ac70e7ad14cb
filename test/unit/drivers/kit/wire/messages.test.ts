import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { Ajv } from "ajv";
import { z } from "zod";
import { machinesListingSchema, scalingGroupListingSchema } from "../../../../../src/drivers/listing.js";
import { driverFor } from "../../../../../src/drivers/built-in/webhook/index.js";
import { createdSchema, failureSchema, requestSchema } from "../../../../../src/drivers/kit/wire/messages.js";
import { packagePath } from "../../../../../src/support/package-path.js";
import { testDriver } from "../../../../../src/testing/index.js";
import { serveBackend } from "../../../../support/wire-server.js";
import { memoryMachines, memoryPool, memoryScalingGroup } from "../../../testing/memory-drivers.js";

const fileOf = (name: string) => packagePath(`schemas/driver-${name}.schema.json`);
const published = (name: string) => JSON.parse(readFileSync(fileOf(name), "utf8"));

test.each([
  ["request", "What an exec or webhook driver is sent", requestSchema],
  ["listing", "The answer to list, for machines or a pool", machinesListingSchema],
  ["scaling-group-listing", "The answer to list, for a scaling group", scalingGroupListingSchema],
  ["created", "The optional answer to create", createdSchema],
  ["failure", "The optional answer to a call that failed", failureSchema],
] as const)("the published %s schema is current (UPDATE_SCHEMAS=1 writes it)", (name, title, schema) => {
  const generated = { title, ...z.toJSONSchema(schema, { io: "input", target: "draft-7" }) };
  if (process.env.UPDATE_SCHEMAS) writeFileSync(fileOf(name), `${JSON.stringify(generated, null, 2)}\n`);
  expect(published(name)).toEqual(generated);
});

test.each([
  ["machines", memoryMachines, ["list", "create", "delete"]],
  ["pool", memoryPool, ["list", "powerOn", "powerOff"]],
  ["scaling-group", memoryScalingGroup, ["list", "resize", "delete"]],
] as const)("a %s webhook passes the kit, on requests that fit the published schema", async (kind, makeWorld, sent) => {
  const { url, received } = await serveBackend(makeWorld().backend);
  const options = { kind, url };
  await testDriver({ driver: driverFor(options), options, host: "spare", userData: "#cloud-config", strict: true });

  const fits = new Ajv({ allowUnionTypes: true }).compile(published("request"));
  expect(received.filter((request) => !fits(request) || request.kind !== kind)).toEqual([]);
  expect(new Set(received.map(({ operation }) => operation))).toEqual(new Set(sent));
  expect(fits({ ...received[0], operation: "resize" })).toBe(false);
});
