import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { httpRequest, type HttpRequestOptions } from "../../../../src/drivers/kit/http-request.js";
import { retryAfterMsOf } from "../../../../src/support/retry-after.js";
import { certificateAuthority } from "../../../support/certificates.js";
import { scratchDirectory } from "../../../support/scratch.js";
import { listen } from "../../../support/wire-server.js";

const get = (url: string, options: Partial<HttpRequestOptions> = {}) =>
  httpRequest(new URL(url), { method: "GET", signal: new AbortController().signal, ...options });

test("a body and headers go both ways", async () => {
  const { url } = await listen((request, response) => request.pipe(response.writeHead(418, { Seen: request.url })));
  const response = await get(`${url}?a=1`, { method: "POST", body: "ünï" });
  expect(response).toMatchObject({ status: 418, body: "ünï", headers: { seen: "/hook?a=1" } });
});

test("a request goes through a Unix socket, and one that is missing is named", async () => {
  const socketPath = join(scratchDirectory(), "api.sock");
  await expect(get("http://localhost/", { socketPath })).rejects.toThrow(`cannot connect to ${socketPath}`);
  const server = createServer((request, response) => response.end(request.url)).listen(socketPath);
  await once(server, "listening");
  const response = await get("http://localhost/1.0?a=1", { socketPath }).finally(() => server.close());
  expect(response.body).toBe("/1.0?a=1");
});

test("a server that is not trusted sees no request", async () => {
  const ca = await certificateAuthority();
  const [pair, stranger] = [await ca.issue(), await ca.issue({ altNames: ["elsewhere.example"] })];
  const server = await listen((_, response) => response.end(), pair);
  const misnamed = await listen((_, response) => response.end(), stranger);
  const fingerprint = new X509Certificate(pair.cert).fingerprint256;

  await expect(get(server.url)).rejects.toThrow(/cannot connect.*certificate/);
  await expect(get(misnamed.url, { tls: { ca: ca.cert } })).rejects.toThrow(/does not match/);
  await expect(get(misnamed.url, { tls: { fingerprint, insecure: true } })).rejects.toThrow("not the pinned one");
  expect([...server.requests, ...misnamed.requests]).toEqual([]);

  for (const tls of [
    { ca: ca.cert },
    { fingerprint: fingerprint.replaceAll(":", "").toLowerCase() },
    { insecure: true },
  ]) {
    expect((await get(server.url, { tls })).status).toBe(200);
  }
});

test("a response that is too long, or cut short, fails without naming the path", async () => {
  const long = await listen((_, response) => response.end("x".repeat(2000)));
  await expect(get(long.url, { maxBodyBytes: 1000 })).rejects.toThrow(/:\d+ failed: the response is longer than 1000/);
  const cut = await listen((_, response) => response.write("{", () => response.destroy()));
  await expect(get(cut.url)).rejects.toThrow(/:\d+ failed/);
});

test("an abort ends a response that never does", async () => {
  const controller = new AbortController();
  const { url } = await listen((_, response) => response.write("{", () => controller.abort(new Error("too late"))));
  await expect(get(url, { signal: controller.signal })).rejects.toThrow("too late");
});

test.each([
  ["7", 7000],
  ["Tue, 01 Jan 2030 00:01:00 GMT", 60_000],
  ["Mon, 31 Dec 2029 00:00:00 GMT", 0],
  ["-1", undefined],
  ["soon", undefined],
  [undefined, undefined],
])("Retry-After %s is a wait of %s ms", (value, waitMs) => {
  expect(retryAfterMsOf({ "retry-after": value, date: "Tue, 01 Jan 2030 00:00:00 GMT" })).toBe(waitMs);
});
