import { realpath } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import https, { type RequestOptions } from "node:https";
import { dirname, resolve } from "node:path";
import { json } from "node:stream/consumers";
import type { KubeConfig } from "@kubernetes/client-node";
import { isMap, isSeq } from "yaml";
import { z } from "zod";
import { writeAtomically } from "../../support/write-atomically.js";
import { agentFor } from "./agent.js";
import { readKubeconfigDocument, type Selection } from "./kubeconfig-files.js";
import { basic, bearer, cachedLogin, type Login, type Surroundings } from "./login.js";
import { pemOf, publicAuthorities } from "./pem.js";
import { proxyFor } from "./proxy.js";

const ISSUER_TIMEOUT_MS = 15_000;
// A token with less time left is renewed if it can be.
const SHORTEST_LIFE_MS = 30_000;

const oidcSchema = z.record(z.string(), z.string().optional().catch(undefined));
const answerSchema = oidcSchema.catch({});

type OidcConfig = z.output<typeof oidcSchema>;
type UserEntry = Selection["userEntry"];

/** A user's `auth-provider`, the forerunner of exec plugins. */
export function providerLogin({ user, userEntry }: Selection, surroundings: Surroundings): Login {
  const { name, config } = user["auth-provider"] ?? {};
  return name === "oidc"
    ? oidcLogin(oidcSchema.parse(config ?? {}), userEntry, surroundings)
    : retiredLogin(name, config ?? {});
}

/** kubectl has dropped `gcp` and `azure`, but client-node has them. It takes 70 MB, so only their users load it. */
function retiredLogin(name: string | undefined, config: object): Login {
  let loaded: KubeConfig | undefined;
  const load = async (): Promise<KubeConfig> => {
    const { KubeConfig } = await import("@kubernetes/client-node");
    const kubeConfig = new KubeConfig();
    const cluster = { name: "cluster", server: "https://cluster.invalid", skipTLSVerify: false };
    kubeConfig.loadFromClusterAndUser(cluster, { name: "user", authProvider: { name, config } });
    return kubeConfig;
  };
  return cachedLogin(async () => {
    const options: { headers: Record<string, string>; cert?: string; key?: string } = { headers: {} };
    await (loaded ??= await load()).applyToHTTPSOptions(options);
    // The provider knows when its token runs out, so it is asked each time.
    return { authorization: options.headers.Authorization?.trim(), cert: options.cert, key: options.key, expiresAt: 0 };
  });
}

function oidcLogin(config: OidcConfig, entry: UserEntry, surroundings: Surroundings): Login {
  return cachedLogin(async () => {
    if (expiryOf(config["id-token"]) < Date.now() + SHORTEST_LIFE_MS && config["refresh-token"]) {
      const tokens = await refresh(config, entry, surroundings);
      Object.assign(config, tokens);
      // A mounted Secret cannot be written, and then the tokens last as long as the process.
      if (entry) await saveTokens(entry, tokens).catch(() => {});
    }
    const expiresAt = expiryOf(config["id-token"]);
    if (expiresAt < Date.now()) throw new Error("the OIDC id-token has expired, and cannot be renewed: log in again");
    return { authorization: bearer(config["id-token"]), expiresAt };
  });
}

function expiryOf(token = ""): number {
  try {
    const { exp } = JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString()) as { exp?: unknown };
    return Number(exp) * 1000 || 0;
  } catch {
    return 0;
  }
}

async function refresh(config: OidcConfig, entry: UserEntry, { env }: Surroundings): Promise<OidcConfig> {
  const { "client-id": id = "", "client-secret": secret = "", "refresh-token": refreshToken = "" } = config;
  const caFile = config["idp-certificate-authority"];
  const ownCa = await pemOf(
    caFile && resolve(dirname(entry?.path ?? "."), caFile),
    config["idp-certificate-authority-data"],
  );
  const ca = ownCa ?? (await publicAuthorities(env));

  async function ask(url: string | undefined, options: RequestOptions = {}, body?: string): Promise<OidcConfig> {
    if (!url?.startsWith("https://")) throw new Error("the OIDC issuer and its token endpoint must be https:// URLs");
    const agent = await agentFor({ server: url, proxyUrl: proxyFor(new URL(url), undefined, env), proxyTls: { ca } });
    try {
      const signal = AbortSignal.timeout(ISSUER_TIMEOUT_MS);
      const response = await new Promise<IncomingMessage>((answered, failed) => {
        https
          .request(url, { ...options, agent, ca, signal }, answered)
          .on("error", failed)
          .end(body);
      });
      return { ...answerSchema.parse(await json(response).catch(() => ({}))), status: String(response.statusCode) };
    } finally {
      agent.destroy();
    }
  }

  const issuer = await ask(`${config["idp-issuer-url"]?.replace(/\/$/, "")}/.well-known/openid-configuration`);
  if (!issuer.token_endpoint) throw new Error(`the OIDC issuer answered ${issuer.status}, with no token endpoint`);
  const post = (fields: Record<string, string>, headers = {}): Promise<OidcConfig> =>
    ask(
      issuer.token_endpoint,
      { method: "POST", headers: { "content-type": "application/x-www-form-urlencoded", ...headers } },
      new URLSearchParams({ grant_type: "refresh_token", refresh_token: refreshToken, ...fields }).toString(),
    );
  // Issuers differ in where they want the client's secret, so kubectl tries both places.
  let answer = await post({}, { authorization: basic(encodeURIComponent(id), encodeURIComponent(secret)) });
  if (answer.status !== "200") answer = await post({ client_id: id, ...(secret && { client_secret: secret }) });
  if (!answer.id_token) throw new Error(`the OIDC issuer gave no id-token: ${answer.error ?? answer.status}`);
  return { "id-token": answer.id_token, "refresh-token": answer.refresh_token || refreshToken };
}

/** As kubectl does: an issuer may accept each refresh token only once, which would leave the file useless. */
async function saveTokens({ path, name }: NonNullable<UserEntry>, tokens: OidcConfig): Promise<void> {
  const document = await readKubeconfigDocument(path);
  const users = document.get("users");
  const entry = isSeq(users) ? users.items.find((item) => isMap(item) && item.get("name") === name) : undefined;
  if (!isMap(entry)) return;
  for (const [key, value] of Object.entries(tokens)) entry.setIn(["user", "auth-provider", "config", key], value);
  await writeAtomically(await realpath(path), document.toString({ lineWidth: 0 }));
}
