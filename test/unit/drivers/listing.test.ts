import { expect, test } from "@jest/globals";
import { parseListing } from "../../../src/drivers/listing.js";

test("null and empty text count as absent, as other languages write it, and unknown fields are ignored", () => {
  const machine = {
    name: "a",
    state: "failed",
    id: "",
    providerId: null,
    error: { code: "E1", message: null },
    zone: "x",
  };
  expect(parseListing("machines", [machine]).machines).toEqual([
    { name: "a", state: "failed", error: { code: "E1", message: "" } },
  ]);
});

test.each([
  ["machines", undefined, /machines: .*expected array/],
  ["machines", [{ name: "a", state: "up" }], /machines\[0]\.state/],
  ["pool", [{ state: "stopped" }], /machines\[0]\.name/],
  ["scaling-group", [], /the listing: .*expected object/],
  ["scaling-group", { machines: [], desiredSize: 1.5 }, /desiredSize/],
] as const)("a %s listing of %j is malformed, and the message names the field", (kind, returned, field) => {
  expect(() => parseListing(kind, returned)).toThrow(field);
});
