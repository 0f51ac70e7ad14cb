import { describe, expect, test } from "@jest/globals";
import { formatDuration, parseDuration } from "../../../src/support/duration.js";
import { formatQuantity, parseQuantity } from "../../../src/support/quantity.js";
import { Redactor } from "../../../src/support/redactor.js";
import { plainText } from "../../../src/support/text.js";
import { recordingLog } from "../../support/log.js";

test("quantities are read in base units, and written as Kubernetes does", () => {
  expect(["700m", "1.5Gi", "1e3", "2E", "16GB", ""].map(parseQuantity)).toEqual([
    0.7,
    1.5 * 2 ** 30,
    1000,
    2e18,
    undefined,
    undefined,
  ]);
  expect([
    formatQuantity("cpu", 4 - 0.1),
    formatQuantity("pods", 110),
    formatQuantity("memory", 15.5 * 2 ** 30),
  ]).toEqual(["3900m", "110", "15872Mi"]);
});

test("durations need a unit on every part", () => {
  expect(["1h30m", "250ms", "1.5s", "30", "1m5", ""].map(parseDuration)).toEqual([
    5_400_000,
    250,
    1500,
    undefined,
    undefined,
    undefined,
  ]);
  expect([0, 90_500].map(formatDuration)).toEqual(["0s", "1m30s500ms"]);
});

test("plain text has no escape code, line break or direction mark, and is not cut inside a character", () => {
  expect(plainText("\u001b[31mred\u001b[0m\r\n\u202eevil\u0007")).toBe("red evil");
  expect(plainText("a😀😀😀", 5)).toBe("a...");
});

describe("a secret", () => {
  const secret = 'p@ss "word"';

  test("is hidden in its usual encodings, until the last holder lets go", () => {
    const redactor = new Redactor();
    const [first, second] = [redactor.add(secret), redactor.add(secret)];
    first();
    const text = [secret, JSON.stringify(secret), btoa(secret), encodeURIComponent(secret)].join(" ");
    expect(redactor.redact(text)).toBe('[redacted] "[redacted]" [redacted] [redacted]');
    second();
    expect(redactor.redact(text)).toBe(text);
  });

  test("is removed from every value of a log line, which stays JSON", () => {
    const redactor = new Redactor();
    for (const each of [secret, "1234", "level"]) redactor.add(each);
    const { log, lines } = recordingLog(redactor);
    log.child({ bound: secret }).info({ nested: [{ value: secret }], count: 1234 }, `sent ${secret}`);
    expect(lines).toMatchObject([
      { level: "info", bound: "[redacted]", nested: [{ value: "[redacted]" }], count: 1234, msg: "sent [redacted]" },
    ]);
  });
});

test("an error that is logged as it was caught shows its message, less any secret", () => {
  const redactor = new Redactor();
  redactor.add("hunter2-hunter2");
  const { log, lines } = recordingLog(redactor);
  log.warn({ error: new Error("refused hunter2-hunter2") }, "cannot log in");
  expect(lines).toMatchObject([{ error: `refused ${redactor.redact("hunter2-hunter2")}` }]);
  expect(JSON.stringify(lines)).not.toContain("hunter2");
});
