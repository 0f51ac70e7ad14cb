import type { OutgoingHttpHeaders } from "node:http";
import { expect, test } from "@jest/globals";
import type { DriverError } from "../../../../../src/drivers/driver-error.js";
import { driverFor } from "../../../../../src/drivers/built-in/webhook/index.js";
import { certificateAuthority } from "../../../../support/certificates.js";
import { callContext, listen, openWith } from "../../../../support/wire-server.js";

async function createAnswered(status: number, headers: OutgoingHttpHeaders = {}, body = "") {
  const { url, requests } = await listen((_, response) => response.writeHead(status, headers).end(body));
  const backend = await openWith(driverFor, { url });
  const error = (await backend.create({ name: "a" }, callContext()).catch((thrown: unknown) => thrown)) as DriverError;
  return { error, requests };
}

test("the token and the client certificate reach a server of the given CA", async () => {
  const ca = await certificateAuthority();
  const tls = { ...(await ca.issue()), ca: ca.cert, requestCert: true };
  const { url, requests } = await listen((_, response) => response.end('{"machines":[]}'), tls);
  const anonymous = await openWith(driverFor, { url, tls: { ca: ca.cert } });
  await expect(anonymous.list(callContext())).rejects.toThrow("127.0.0.1");

  const backend = await openWith(driverFor, { url, token: "s3cret", tls: { ...(await ca.issue()), ca: ca.cert } });
  expect(await backend.list(callContext())).toEqual([]);
  expect(requests.map(({ method, headers }) => [method, headers.authorization])).toEqual([["POST", "Bearer s3cret"]]);
});

test.each([400, 401, 403, 404, 409, 422, 500, 502, 504])("a bare %d leaves the outcome unknown", async (status) => {
  const { error } = await createAnswered(status, {}, "<html>");
  expect([error.message, error.driverCode]).toEqual([`the webhook answered ${status}`, undefined]);
});

test.each([
  [429, { "Retry-After": "3" }, "", "unavailable", 3000],
  [
    503,
    { "Retry-After": "Tue, 01 Jan 2030 00:00:09 GMT", Date: "Tue, 01 Jan 2030 00:00:00 GMT" },
    "",
    "unavailable",
    9000,
  ],
  [503, {}, "", "unavailable", undefined],
  [429, { "Retry-After": "3" }, '{"error":{"retryAfterMs":50}}', "unavailable", 50],
  [503, {}, '{"error":{"code":"out-of-capacity"}}', "out-of-capacity", undefined],
])("%d with %j and %j is %s", async (status, headers, body, code, retryAfterMs) => {
  const { error } = await createAnswered(status, headers, body);
  expect([error.driverCode, error.retryAfterMs]).toEqual([code, retryAfterMs]);
});

test("a redirect is not followed", async () => {
  const { error, requests } = await createAnswered(307, { Location: "/elsewhere" });
  expect(error.message).toContain("redirects are not followed");
  expect(requests).toHaveLength(1);
});

test.each([
  [{ url: "http://hooks.example/" }, "only for a loopback address"],
  [{ url: "http://127.0.0.1.example/" }, "only for a loopback address"],
  [{ url: "hooks.example" }, "must be a URL"],
  [{ url: "https://me:pw@hooks.example/" }, "use token"],
  [{ url: "https://hooks.example/", token: "Bearer abc" }, "one word"],
  [{ url: "https://hooks.example/", tls: { ca: "./ca.crt" } }, "{ file: PATH }"],
  [{ url: "http://[::1]/", tls: {} }, "no effect"],
])("the options %j are refused", async (options, message) => {
  await expect(openWith(driverFor, options)).rejects.toThrow(message);
});

test("a certificate without its own key is refused", async () => {
  const ca = await certificateAuthority();
  const [url, { cert }] = ["https://hooks.example/", await ca.issue()];
  await expect(openWith(driverFor, { url, tls: { cert } })).rejects.toThrow("needs both");
  await expect(openWith(driverFor, { url, tls: { cert, key: ca.key } })).rejects.toThrow("key of cert");
});
