import { execFileSync } from "node:child_process";
import { createPrivateKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { certificateAuthority } from "../../support/certificates.js";
import { idToken, RENEWED_ID_TOKEN, type IdentityServers } from "../../support/identity-server.js";
import { scratchDirectory } from "../../support/scratch.js";

export interface Form {
  /** Under a new HOME. `~` stands for it in `env` and `flags`. */
  files: Record<string, string | Buffer>;
  env?: Record<string, string>;
  flags?: { kubeconfig?: string; context?: string };
  /** Part of what the server sees. Without it, the form must not connect. */
  sees?: Record<string, unknown>;
}

const V1 = "client.authentication.k8s.io/v1";
const V1BETA1 = `${V1}beta1`;
const CONFIG = ".kube/config";
const TOKEN = { authorization: "Bearer abc" };

/** A certificate of a kind that the tests' own authority cannot make. */
function openssl(name: string, ...args: string[]) {
  const [cert, key] = ["crt", "key"].map((type) => join(scratchDirectory(), type)) as [string, string];
  const common = ["req", "-x509", "-nodes", "-days", "2", "-subj", `/CN=${name}`, "-out", cert, "-keyout", key];
  execFileSync("openssl", [...common, ...args], { stdio: "ignore" });
  return { cert: readFileSync(cert, "utf8"), key: readFileSync(key, "utf8"), paths: ["-CA", cert, "-CAkey", key] };
}

/** Each is written from the documented shape of what the named tool makes, with the tests' own data. */
export async function kubeconfigForms(servers: IdentityServers): Promise<Record<string, Form>> {
  const authority = await certificateAuthority();
  const stranger = await certificateAuthority("stranger");
  const me = await authority.issue({ commonName: "me" });
  const serving = await authority.issue({ altNames: ["localhost", "127.0.0.1", "api.cluster.test"] });
  const port = await servers.server(serving);
  const server = `https://127.0.0.1:${port}`;
  const plainPort = await servers.server();
  const elsewhere = await servers.server(
    await authority.issue({ altNames: ["kubernetes", "192.0.2.1", "2001:db8::1"] }),
  );
  const [proxy, tlsProxy, socks] = [
    await servers.httpProxy(),
    await servers.httpProxy(serving),
    await servers.socksProxy(),
  ];
  const EC = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"];
  const middle = openssl("intermediate", ...EC, ...openssl("root", ...EC).paths);
  const leaf = openssl("leaf", ...EC, ...middle.paths, "-addext", "subjectAltName=IP:127.0.0.1");
  const chained = `https://127.0.0.1:${await servers.server({ cert: leaf.cert, key: leaf.key })}`;
  const [rsa, ed25519] = [openssl("me", "-newkey", "rsa:2048"), openssl("me", "-newkey", "ed25519")];

  const trusted = { server, "certificate-authority-data": btoa(authority.cert) };
  const remote = { ...trusted, server: `https://api.cluster.test:${port}` };
  const objectOf = (cluster: object, user: object | null, name = "main") => ({
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster }],
    users: [{ name, user }],
  });
  const yamlOf = (...args: Parameters<typeof objectOf>) => stringify(objectOf(...args), { lineWidth: 0 });
  const form = (cluster: object, user: object | null, sees?: Form["sees"], files = {}, env = {}): Form => ({
    files: { [CONFIG]: yamlOf(cluster, user), ...files },
    env,
    sees,
  });
  const saved = (content: string | Buffer): Form => ({ files: { [CONFIG]: content }, sees: TOKEN });
  const plain = yamlOf(trusted, { token: "abc" });
  const withToken = (cluster: object, env = {}) => form(cluster, { token: "abc" }, TOKEN, {}, env);
  const withKey = (cert: string, key: string) =>
    form(trusted, { "client-certificate-data": btoa(cert), "client-key-data": btoa(key) }, { certificate: "me" });
  const reexported = (key: string, type: "pkcs1" | "sec1") =>
    createPrivateKey(key).export({ type, format: "pem" }) as string;
  const credential = (status: object, apiVersion = V1BETA1) =>
    JSON.stringify({ kind: "ExecCredential", apiVersion, status });
  const printing = (output: string, more = {}) => ({
    exec: { apiVersion: V1BETA1, command: "printf", args: ["%s", output], ...more },
  });
  const echoInfo = `const info = process.env.KUBERNETES_EXEC_INFO;
    console.log(JSON.stringify({ ...JSON.parse(info), status: { token: info.trim() } }))`;
  const echoing = { command: process.execPath, args: ["-e", echoInfo] };
  const script = `#!/bin/sh\necho '${credential({ token: "TOKEN" })}' | sed "s/TOKEN/$1$PROFILE/"\n`;
  const oidc = (config: object) => ({
    "auth-provider": { name: "oidc", config: { "client-id": "app", "idp-issuer-url": server, ...config } },
  });

  return {
    "kubeadm: an RSA key in PKCS #1": withKey(rsa.cert, reexported(rsa.key, "pkcs1")),
    "k3s: an EC key, and a certificate with its chain": withKey(
      `${me.cert}\n${authority.cert}`,
      reexported(me.key, "sec1"),
    ),
    "Talos: an Ed25519 key under its own label": withKey(
      ed25519.cert,
      ed25519.key.replaceAll("PRIVATE", "ED25519 PRIVATE"),
    ),
    "minikube: files, and extensions": form(
      {
        server,
        "certificate-authority": "../ca.crt",
        extensions: [{ name: "cluster_info", extension: { version: "v1" } }],
      },
      { "client-certificate": "me.crt", "client-key": "me.key" },
      { certificate: "me" },
      { "ca.crt": authority.cert, ".kube/me.crt": me.cert, ".kube/me.key": me.key },
    ),
    "a kubelet: certificate and key in one file": form(
      trusted,
      { "client-certificate": "both.pem", "client-key": "both.pem" },
      { certificate: "me" },
      { ".kube/both.pem": `${me.cert}\n${me.key}` },
    ),
    "AKS: a certificate and a token": form(
      trusted,
      { "client-certificate-data": btoa(me.cert), "client-key-data": btoa(me.key), token: "abc" },
      { certificate: "me", ...TOKEN },
    ),
    "Rancher: a path, and an authority wrapped over lines": form(
      {
        server: `${server}/k8s/clusters/c-m-1/`,
        "certificate-authority-data": btoa(authority.cert).replace(/.{60}/g, "$&\n"),
      },
      { token: "kubeconfig-u-1:abc" },
      { path: "/k8s/clusters/c-m-1/whoami", authorization: "Bearer kubeconfig-u-1:abc" },
    ),
    "an authority in the system's store": form(
      { server },
      { token: "abc" },
      TOKEN,
      { ca: authority.cert },
      { SSL_CERT_FILE: "~/ca" },
    ),
    "two authorities, in a rotation": withToken({
      server,
      "certificate-authority-data": btoa(`${stranger.cert}\n${authority.cert}`),
    }),
    "an intermediate authority alone": withToken({ server: chained, "certificate-authority-data": btoa(middle.cert) }),
    "the server's own certificate as the authority": withToken({
      server: chained,
      "certificate-authority-data": btoa(leaf.cert),
    }),
    "insecure-skip-tls-verify": withToken({ server, "insecure-skip-tls-verify": true }),
    "tls-server-name": form(
      { ...trusted, server: `https://127.0.0.1:${elsewhere}`, "tls-server-name": "kubernetes" },
      { token: "abc" },
      { sni: "kubernetes" },
    ),
    "tls-server-name that is an address": withToken({
      ...trusted,
      server: `https://127.0.0.1:${elsewhere}`,
      "tls-server-name": "192.0.2.1",
    }),
    "a user name and password": form(
      trusted,
      { username: "me", password: "pä:ss" },
      { authorization: "Basic bWU6cMOkOnNz" },
    ),
    "a token file": form(trusted, { tokenFile: "token" }, TOKEN, { ".kube/token": "abc\n" }),
    "a token file beside an older token": form(trusted, { token: "old", tokenFile: "token" }, TOKEN, {
      ".kube/token": "abc",
    }),
    "a token beside a file that is gone": form(trusted, { token: "abc", tokenFile: "lost" }, TOKEN),
    impersonation: form(
      trusted,
      {
        token: "abc",
        as: "zoë",
        "as-uid": "7",
        "as-groups": ["a", "b,c"],
        "as-user-extra": { "example.test/scope": ["read", "write"] },
      },
      {
        "impersonate-uid": ["7"],
        "impersonate-group": ["a", "b,c"],
        "impersonate-extra-example.test%2fscope": ["read", "write"],
      },
    ),
    "kubectl proxy: plain HTTP, and no user": form({ server: `http://127.0.0.1:${plainPort}` }, null, {
      path: "/whoami",
    }),
    "plain HTTP without a scheme": form({ server: `127.0.0.1:${plainPort}` }, {}, { path: "/whoami" }),
    "plain HTTP to another host, which gets no token": form(
      { server: `http://api.cluster.test:${plainPort}`, "proxy-url": `http://127.0.0.1:${proxy}` },
      { token: "abc" },
      { path: "/whoami" },
    ),

    "EKS: a plugin on PATH, with arguments and variables": form(
      trusted,
      { exec: { apiVersion: V1BETA1, command: "cloud", args: ["a"], env: [{ name: "PROFILE", value: "bc" }] } },
      TOKEN,
      { "bin/cloud": script },
      { PATH: `~/bin:${process.env.PATH}`, PROFILE: "overridden" },
    ),
    "a plugin beside the file, with null for what is unset": form(
      trusted,
      { exec: { apiVersion: V1BETA1, command: "./login", args: ["abc"], env: null, provideClusterInfo: false } },
      TOKEN,
      { ".kube/login": script },
    ),
    "GKE and Pinniped: a plugin that is told of the cluster": form(
      {
        ...trusted,
        "tls-server-name": "localhost",
        extensions: [{ name: "client.authentication.k8s.io/exec", extension: { audience: "a" } }],
      },
      { exec: { ...echoing, apiVersion: V1BETA1, provideClusterInfo: true } },
      { authorization: { spec: { cluster: { ...trusted, config: { audience: "a" } } } } },
    ),
    "a plugin of version 1": form(
      trusted,
      { exec: { ...echoing, apiVersion: V1, interactiveMode: "IfAvailable" } },
      {
        authorization: { apiVersion: V1, spec: { interactive: false } },
      },
    ),
    "Teleport: a plugin that gives a certificate": form(
      trusted,
      printing(credential({ clientCertificateData: me.cert, clientKeyData: me.key })),
      { certificate: "me" },
    ),
    "a plugin that prints YAML": form(trusted, printing(stringify(JSON.parse(credential({ token: "abc" })))), TOKEN),
    "a plugin beside a token": form(trusted, { token: "abc", ...printing("", { command: "false" }) }, TOKEN),
    "a plugin beside a certificate": form(
      trusted,
      {
        "client-certificate-data": btoa(me.cert),
        "client-key-data": btoa(me.key),
        ...printing("", { command: "false" }),
      },
      { certificate: "me" },
    ),
    "OIDC with a good id-token": form(trusted, oidc({ "id-token": RENEWED_ID_TOKEN }), {
      authorization: `Bearer ${RENEWED_ID_TOKEN}`,
    }),
    "OIDC with an old id-token, a client secret and a private issuer": form(
      trusted,
      oidc({
        "id-token": idToken("old", 1),
        "refresh-token": "first",
        "client-secret": "s3",
        "idp-certificate-authority-data": btoa(authority.cert),
      }),
      { authorization: `Bearer ${RENEWED_ID_TOKEN}` },
    ),

    "proxy-url with a password": withToken({ ...remote, "proxy-url": `http://me:p%40ss@127.0.0.1:${proxy}` }),
    "proxy-url to an IPv6 address": withToken({
      ...trusted,
      server: `https://[2001:db8::1]:${elsewhere}`,
      "proxy-url": `http://127.0.0.1:${proxy}`,
    }),
    "proxy-url over TLS": withToken({ ...remote, "proxy-url": `https://localhost:${tlsProxy}` }),
    "proxy-url of SOCKS, as with ssh -D": withToken({ ...remote, "proxy-url": `socks5://127.0.0.1:${socks}` }),
    HTTPS_PROXY: withToken(remote, { HTTPS_PROXY: `http://127.0.0.1:${proxy}`, NO_PROXY: "other.test,10.0.0.0/8" }),
    "https_proxy without a scheme": withToken(remote, { https_proxy: `127.0.0.1:${proxy}` }),
    "HTTPS_PROXY, which loopback does not use": withToken(trusted, { HTTPS_PROXY: `http://127.0.0.1:${proxy}` }),

    JSON: saved(JSON.stringify(objectOf(trusted, { token: "abc" }), null, "\t")),
    "Notepad: a byte order mark and CRLF": saved(`\uFEFF${plain.replaceAll("\n", "\r\n")}`),
    "PowerShell: UTF-16": saved(Buffer.from(`\uFEFF${plain.replaceAll("\n", "\r\n")}`, "utf16le")),
    "a key that is repeated": saved(`current-context: other\n${plain}`),
    "a second document": saved(`---\n${plain}---\n${yamlOf(trusted, { token: "other" })}`),
    "yes for true": saved(
      yamlOf({ server, "insecure-skip-tls-verify": true }, { token: "abc" }).replace("true", "yes"),
    ),
    "anchors and a merge key": saved(
      `shared: &shared\n  token: abc\n${yamlOf(trusted, { a: 1 }).replace("a: 1", "<<: *shared")}`,
    ),
    "half-written entries that are not in use": saved(
      plain
        .replace("contexts:", "contexts:\n  - { name: a, context: null }")
        .replace("clusters:", "clusters:\n  - { name: a, cluster: {} }"),
    ),

    "KUBECONFIG with a list, in which the first definition wins": {
      files: {
        [CONFIG]: yamlOf(trusted, { token: "home" }),
        "a/config": stringify({ users: [{ name: "main", user: { tokenFile: "token" } }] }),
        "a/token": "abc",
        "b/config": yamlOf({ server, "certificate-authority": "ca.crt" }, { token: "second" }),
        "b/ca.crt": authority.cert,
        "c/config": yamlOf(trusted, { token: "third" }, "third"),
        empty: "",
      },
      env: { KUBECONFIG: "~/lost::~/empty:~/a/config:~/b/config:~/c/config" },
      sees: TOKEN,
    },
    "--context": {
      files: {
        a: yamlOf(trusted, { token: "first" }),
        b: yamlOf(trusted, { token: "abc" }, "arn:aws:eks:1:cluster/b"),
      },
      env: { KUBECONFIG: "~/a:~/b" },
      flags: { context: "arn:aws:eks:1:cluster/b" },
      sees: TOKEN,
    },
    "--kubeconfig, which KUBECONFIG does not join": {
      files: { a: yamlOf(trusted, { token: "first" }), b: plain },
      env: { KUBECONFIG: "~/a" },
      flags: { kubeconfig: "~/b" },
      sees: TOKEN,
    },

    "the wrong authority": form({ server, "certificate-authority-data": btoa(stranger.cert) }, { token: "abc" }),
    "no authority": form({ server }, { token: "abc" }),
    "a certificate for another name": form({ ...trusted, server: `https://127.0.0.1:${elsewhere}` }, { token: "abc" }),
    "the wrong tls-server-name": form({ ...trusted, "tls-server-name": "192.0.2.1" }, { token: "abc" }),
    "a certificate for another address, behind a proxy": form(
      { ...trusted, server: `https://[2001:db8::2]:${elsewhere}`, "proxy-url": `http://127.0.0.1:${proxy}` },
      { token: "abc" },
    ),
    "a plugin that fails": form(trusted, printing("", { command: "false" })),
    "OIDC with an old id-token and nothing to renew it": form(trusted, oidc({ "id-token": idToken("old", 1) })),
  };
}
