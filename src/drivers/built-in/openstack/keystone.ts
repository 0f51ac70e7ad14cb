import { z } from "zod";
import { DriverError } from "../../driver-error.js";
import { apiRequest, parseJsonAnswer } from "../../kit/api-request.js";
import { isSafeForSecrets } from "../../kit/http-options.js";
import type { Login } from "../../kit/login-session.js";
import { ApiError } from "./api-error.js";
import type { Cloud } from "./clouds-yaml.js";

export type Service = "compute" | "image" | "network";

const catalogSchema = z.array(
  z.object({
    type: z.string(),
    endpoints: z.array(z.object({ interface: z.string(), region_id: z.string().nullish(), url: z.string() })),
  }),
);
const tokenSchema = z.object({
  token: z.object({
    issued_at: z.string(),
    expires_at: z.string(),
    project: z.object({ id: z.string() }),
    catalog: catalogSchema,
  }),
});

export interface Token {
  readonly id: string;
  readonly projectId: string;
  readonly catalog: z.output<typeof catalogSchema>;
}

export async function logIn({ authUrl, auth, secret, tls }: Cloud, signal: AbortSignal): Promise<Login<Token>> {
  const url = new URL(`${authUrl.trim().replace(/(\/v3)?\/*$/, "")}/v3/auth/tokens`);
  const headers = { "Content-Type": "application/json", Accept: "application/json" };
  const response = await apiRequest(url, { method: "POST", headers, body: JSON.stringify({ auth }), signal, tls });
  // An application credential that does not exist gives 404.
  if (response.status === 401 || (response.status === 404 && /Application Credential/i.test(response.body))) {
    const advice = "check the credential, that it has not expired, and that its user still has a role in the project";
    throw new DriverError("rejected", `Keystone at ${url.origin} refused the login: ${advice}`);
  }
  if (response.status !== 201) throw new ApiError(`the login at ${url.href}`, response, [secret]);
  const id = response.headers["x-subject-token"];
  if (typeof id !== "string") throw new Error("Keystone's answer has no token");
  const { token } = parseJsonAnswer(tokenSchema, response.body, "Keystone's answer");
  const lifeMs = Date.parse(token.expires_at) - Date.parse(token.issued_at);
  // Early, because Nova goes on using the token for as long as it builds a server.
  return { session: { id, projectId: token.project.id, catalog: token.catalog }, renewAfterMs: lifeMs / 2 };
}

export function endpointOf({ catalog }: Token, service: Service, cloud: Cloud): { url: string; region: string } {
  const offered = catalog
    .flatMap(({ type, endpoints }) => (type === service ? endpoints : []))
    .filter((endpoint) => endpoint.interface === cloud.interface)
    .map(({ url, region_id: region }) => ({ url: url.replace(/\/+$/, ""), region: region ?? "" }));
  const regions = [...new Set(offered.map(({ region }) => region))];
  const subject = `${cloud.interface} ${service} endpoint`;
  if (cloud.region === undefined && regions.length > 1) {
    throw new DriverError("rejected", `the cloud has the regions ${regions.join(", ")}: set the option region`);
  }
  const endpoint = offered.find(({ region }) => region === (cloud.region ?? region));
  if (!endpoint) {
    const where = regions.length > 0 ? ` in the region ${cloud.region}, only in ${regions.join(", ")}` : "";
    throw new DriverError("rejected", `the cloud's catalog has no ${subject}${where}`);
  }
  if (!URL.canParse(endpoint.url) || !isSafeForSecrets(new URL(endpoint.url))) {
    throw new DriverError("rejected", `the ${subject} ${endpoint.url} is not https, so no token is sent to it`);
  }
  return endpoint;
}
