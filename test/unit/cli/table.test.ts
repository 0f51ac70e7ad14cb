import { expect, test } from "@jest/globals";
import { renderTable } from "../../../src/cli/output/table.js";

test("a table holds a row for each pod of the largest cluster", () => {
  const rows = Array.from({ length: 150_000 }, (_, row) => [row, "x"]);
  const lines = renderTable(["POD", "NOTE"], rows, false).split("\n");
  expect([lines[0], lines.at(-2)]).toEqual(["POD      NOTE", "149999   x"]);
});
