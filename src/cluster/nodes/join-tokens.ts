import { createHash, randomInt } from "node:crypto";
import type { JoinTokenConfig } from "../types.js";
import type { Clock } from "../../support/clock.js";
import type { Redactor } from "../../support/redactor.js";
import type { KubeClient } from "../api/client.js";
import { ignoreNotFound } from "../api/kube-error.js";
import { describeOwner, ownerLabels, ownerOf } from "../api/ownership.js";
import { retryOnConflict } from "../api/retry-on-conflict.js";
import type { JoinTokens } from "../types.js";

// The API server looks for bootstrap tokens in this namespace only.
const SECRETS_PATH = "/api/v1/namespaces/kube-system/secrets";
const MEMBER_ANNOTATION = "kubellows.dev/member";
const ALPHABET = "0123456789abcdefghijklmnopqrstuvwxyz";
const ID_LENGTH = 6;
const SECRET_LENGTH = 16;
const SECRET_PART = /^[a-z0-9]{16}$/;
// Six characters are few enough to collide, so each member has several ids to choose from.
const IDS_PER_MEMBER = 3;

type Strings = Readonly<Record<string, string>>;

interface Secret {
  readonly metadata: {
    readonly name: string;
    readonly uid?: string;
    readonly labels?: Strings;
    readonly annotations?: Strings;
  };
  readonly type: string;
  readonly data?: Strings;
}

/** One of a member's possible token ids, and what the cluster has under it. */
interface Slot {
  readonly id: string;
  readonly secret: Secret | undefined;
  readonly isOurs: boolean;
}

interface Options {
  readonly client: KubeClient;
  readonly clusterName: string;
  readonly clock: Clock;
  readonly redactor: Redactor;
}

/**
 * A token's id follows from the member's name and its secret part is kept only in its Secret, so nothing is saved.
 * Needs the verbs get, create, update and delete on secrets in kube-system.
 */
export class BootstrapTokens implements JoinTokens {
  readonly #options: Options;
  readonly #lastCalls = new Map<string, Promise<unknown>>();
  /** By member, what ends the redaction of its token. */
  readonly #hidden = new Map<string, (() => void)[]>();

  constructor(options: Options) {
    this.#options = options;
  }

  ensure(groupId: string, memberName: string, config: JoinTokenConfig): Promise<string> {
    const { client, clusterName, clock } = this.#options;
    const member = `${groupId}/${memberName}`;
    return this.#inTurn(member, async () => {
      const slots = await this.#readSlots(member);
      const slot = slots.find(({ isOurs }) => isOurs) ?? slots.find(({ secret }) => !secret);
      if (!slot) throw new Error(`no join token can be made for ${member}: ${slots.map(describeTaken).join(", ")}`);

      const { id, secret } = slot;
      const secretPart = secretPartOf(secret) ?? randomSecretPart();
      const token = `${id}.${secretPart}`;
      // Before it is sent, since an admission webhook's refusal may quote it.
      this.#hide(member, [token, secretPart]);
      const body: Secret = {
        metadata: secret?.metadata ?? {
          name: secretName(id),
          labels: ownerLabels(clusterName, groupId),
          annotations: { [MEMBER_ANNOTATION]: member },
        },
        type: "bootstrap.kubernetes.io/token",
        data: base64Values({
          description: `Lets ${member} join. Made by kubellows.`,
          "token-id": id,
          "token-secret": secretPart,
          expiration: new Date(clock.wallTime() + config.ttlMs).toISOString().replace(/\.\d+/, ""),
          "usage-bootstrap-authentication": "true",
          "usage-bootstrap-signing": "true",
          ...(config.groups.length > 0 ? { "auth-extra-groups": config.groups.join(",") } : {}),
        }),
      };
      await client.request(
        secret ? { method: "PUT", path: secretPath(id), body } : { method: "POST", path: SECRETS_PATH, body },
      );
      return token;
    });
  }

  revoke(groupId: string, memberName: string): Promise<void> {
    const member = `${groupId}/${memberName}`;
    return this.#inTurn(member, async () => {
      for (const { id, secret, isOurs } of await this.#readSlots(member)) {
        if (!isOurs) continue;
        const body = { preconditions: { uid: secret?.metadata.uid } };
        await this.#options.client.request({ method: "DELETE", path: secretPath(id), body }).catch(ignoreNotFound);
      }
      this.#reveal(member);
    });
  }

  /** All of them, every time: the first id may have come free since the member had to take the second. */
  #readSlots(member: string): Promise<Slot[]> {
    const { client, clusterName } = this.#options;
    return Promise.all(
      Array.from({ length: IDS_PER_MEMBER }, async (_, choice) => {
        const id = tokenId(`${clusterName}/${member}/${choice}`);
        const secret = await client.request<Secret>({ method: "GET", path: secretPath(id) }).catch(ignoreNotFound);
        const { metadata } = secret ?? {};
        const isOurs = ownerOf(metadata) === clusterName && metadata?.annotations?.[MEMBER_ANNOTATION] === member;
        return { id, secret, isOurs };
      }),
    );
  }

  /** One call at a time for each member, or a revoke could overtake the ensure before it and leave a live token. */
  async #inTurn<T>(member: string, work: () => Promise<T>): Promise<T> {
    const run = (): Promise<T> => retryOnConflict(work);
    const call = this.#lastCalls.get(member)?.then(run, run) ?? run();
    this.#lastCalls.set(member, call);
    try {
      return await call;
    } finally {
      if (this.#lastCalls.get(member) === call) this.#lastCalls.delete(member);
    }
  }

  #hide(member: string, texts: readonly string[]): void {
    this.#reveal(member);
    this.#hidden.set(
      member,
      texts.map((text) => this.#options.redactor.add(text)),
    );
  }

  #reveal(member: string): void {
    for (const reveal of this.#hidden.get(member) ?? []) reveal();
    this.#hidden.delete(member);
  }
}

function tokenId(seed: string): string {
  const number = createHash("sha256").update(seed).digest().readUIntBE(0, 6);
  return (number % ALPHABET.length ** ID_LENGTH).toString(ALPHABET.length).padStart(ID_LENGTH, "0");
}

function randomSecretPart(): string {
  return Array.from({ length: SECRET_LENGTH }, () => ALPHABET.charAt(randomInt(ALPHABET.length))).join("");
}

function secretPartOf(secret: Secret | undefined): string | undefined {
  const text = Buffer.from(secret?.data?.["token-secret"] ?? "", "base64").toString();
  return SECRET_PART.test(text) ? text : undefined;
}

function secretName(id: string): string {
  return `bootstrap-token-${id}`;
}

function secretPath(id: string): string {
  return `${SECRETS_PATH}/${secretName(id)}`;
}

function describeTaken({ id, secret }: Slot): string {
  return `Secret kube-system/${secretName(id)} belongs to ${describeOwner(secret?.metadata)}`;
}

function base64Values(values: Strings): Strings {
  return Object.fromEntries(Object.entries(values).map(([key, text]) => [key, Buffer.from(text).toString("base64")]));
}
