import { expect, test } from "@jest/globals";
import { z } from "zod";
import { apiRequest, parseJsonAnswer, path } from "../../../../src/drivers/kit/api-request.js";
import { certificateAuthority } from "../../../support/certificates.js";
import { listen } from "../../../support/wire-server.js";

const get = (url: string) => apiRequest(new URL(url), { method: "GET", signal: new AbortController().signal });

test("only a backend that has certainly not acted is unavailable", async () => {
  const untrusted = await listen((_, response) => response.end(), await (await certificateAuthority()).issue());
  const limited = await listen((_, response) => response.writeHead(429, { "Retry-After": 7 }).end());
  const gateway = await listen((_, response) => response.writeHead(503).end());
  await expect(get(untrusted.url)).rejects.toMatchObject({ driverCode: "unavailable" });
  await expect(get(limited.url)).rejects.toMatchObject({ driverCode: "unavailable", retryAfterMs: 7000 });
  expect(await get(gateway.url)).toMatchObject({ status: 503 });
});

test("an answer of the wrong shape is named but not quoted", () => {
  const parse = (body: string) => parseJsonAnswer(z.object({ ids: z.array(z.int()) }), body, "the list");
  expect(parse('{"ids":[1]}')).toEqual({ ids: [1] });
  expect(() => parse("<html>secret")).toThrow(/^the list is not JSON$/);
  expect(() => parse('{"ids":["secret"]}')).toThrow(/^the list is malformed: ids\[0\]: (?!.*secret)/);
});

test("a value stays one segment of a path", () => {
  expect(path`/servers/${"a/b?c#d"}/action`).toBe("/servers/a%2Fb%3Fc%23d/action");
  expect(() => path`/servers/${".."}`).toThrow('".." cannot be a name or an id');
});
