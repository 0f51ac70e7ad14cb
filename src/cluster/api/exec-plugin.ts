import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { parseDocument } from "yaml";
import { z } from "zod";
import { systemClock } from "../../support/clock.js";
import { withDeadline } from "../../support/deadline.js";
import { messageOf, plainText } from "../../support/text.js";
import type { Cluster, ExecConfig } from "./kubeconfig-files.js";
import { bearer, cachedLogin, type Login, type Surroundings } from "./login.js";
import { pemOf } from "./pem.js";

// It outlasts the call that started it, so that a slow plugin's answer serves the next one.
const LONGEST_RUN_MS = 60_000;
const CLUSTER_EXTENSION = "client.authentication.k8s.io/exec";

const optionalText = z.string().nullish();
const credentialSchema = z.object({
  status: z.object({
    token: optionalText,
    clientCertificateData: optionalText,
    clientKeyData: optionalText,
    expirationTimestamp: optionalText,
  }),
});

/** Runs a credential plugin, such as `aws eks get-token` or kubelogin, as kubectl does. */
export function execLogin(exec: ExecConfig, cluster: Cluster, { env, attended = false }: Surroundings): Login {
  // One that asks for a terminal `Always` is run without it too, since it may have a login saved.
  const interactive = attended && process.stdin.isTTY === true && exec.interactiveMode !== "Never";
  return cachedLogin(async () => {
    const info = {
      kind: "ExecCredential",
      apiVersion: exec.apiVersion ?? "client.authentication.k8s.io/v1beta1",
      spec: { cluster: exec.provideClusterInfo ? await clusterInfo(cluster) : undefined, interactive },
    };
    const ownEnv = Object.fromEntries(exec.env.map(({ name, value }) => [name, value ?? ""]));
    const fullEnv = { ...env, ...ownEnv, KUBERNETES_EXEC_INFO: JSON.stringify(info) };
    const output = await withDeadline(
      systemClock,
      attended ? Infinity : LONGEST_RUN_MS,
      (signal) => run(exec, { env: fullEnv, attended }, interactive, signal),
      { message: "the exec plugin did not end within a minute" },
    );
    // kubectl takes YAML too. No parser's message is passed on, since it would quote a credential.
    const document = parseDocument(output, { logLevel: "error" });
    const { status } = credentialSchema.safeParse(document.errors.length === 0 && document.toJS()).data ?? {};
    if (!status) throw new Error("the exec plugin did not print an ExecCredential");
    const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = status;
    if (!token && !(cert && key)) throw new Error("the exec plugin gave neither a token nor a certificate and key");
    return {
      authorization: bearer(token),
      ...(cert && key && { cert, key }),
      expiresAt: expirationTimestamp ? Date.parse(expirationTimestamp) : undefined,
    };
  });
}

async function clusterInfo(cluster: Cluster): Promise<object> {
  const ca = await pemOf(cluster["certificate-authority"], cluster["certificate-authority-data"]);
  return {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"],
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"] || undefined,
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    "proxy-url": cluster["proxy-url"],
    "disable-compression": cluster["disable-compression"] || undefined,
    config: cluster.extensions.find(({ name }) => name === CLUSTER_EXTENSION)?.extension ?? null,
  };
}

async function run(
  exec: ExecConfig,
  { env, attended }: Surroundings,
  interactive: boolean,
  signal: AbortSignal,
): Promise<string> {
  const { command, args, installHint } = exec;
  const child = spawn(command, args, {
    env,
    signal,
    killSignal: "SIGKILL",
    stdio: [interactive ? "inherit" : "ignore", "pipe", attended ? "inherit" : "pipe"],
  });
  const [output, complaint] = await Promise.all([
    child.stdout ? text(child.stdout) : "",
    child.stderr ? text(child.stderr) : "",
    once(child, "close"),
  ]).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT") throw new Error(`cannot run the exec plugin ${command}: ${messageOf(error)}`);
    throw new Error(`the exec plugin ${command} is not installed${installHint ? `. ${installHint}` : ""}`);
  });
  if (child.exitCode === 0) return output;
  const end = child.exitCode === null ? `was killed by ${child.signalCode}` : `exited with ${child.exitCode}`;
  throw new Error(`the exec plugin ${command} ${end}${complaint.trim() ? `: ${plainText(complaint)}` : ""}`);
}
