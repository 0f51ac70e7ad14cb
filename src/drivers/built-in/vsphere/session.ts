import { DriverError } from "../../driver-error.js";
import { SessionExpired, type Login } from "../../kit/login-session.js";
import { elementsAt, textAt, type XmlElement } from "../../kit/xml.js";
import type { VsphereOptions } from "./schemas.js";
import {
  isFault,
  localizedFault,
  referenceElement,
  referenceOf,
  sendSoap,
  type Reference,
  type SoapCall,
} from "./soap.js";

type Service = "rootFolder" | "propertyCollector" | "viewManager" | "sessionManager" | "searchIndex";

export interface ManagedObject {
  readonly reference: Reference;
  /** By path. One that is not set, or that could not be read, is absent. */
  readonly properties: XmlElement;
  /** The paths that vCenter failed to read, and that may well be set. */
  readonly unread: readonly string[];
}

// vCenter may give fewer.
const PAGE_SIZE = "1000";
// Any other fault of a property may only mean that there is none.
const READ_FAILURE = /^(SystemError|NoPermission|Host\w+)$/;

export async function logIn(options: VsphereOptions, signal: AbortSignal): Promise<Login<Session>> {
  const instance = { type: "ServiceInstance", id: "ServiceInstance" };
  const [content = {}] = (await sendSoap(options, { method: "RetrieveServiceContent", on: instance }, signal)).values;
  if (textAt(content, "about/apiType/#text") !== "VirtualCenter") {
    throw new DriverError("rejected", `${options.url} is not a vCenter, and an ESXi host cannot clone by itself`);
  }
  const { username: userName, password } = options;
  const call = { method: "Login", on: serviceOf(content, "sessionManager"), parameters: { userName, password } };
  const { headers } = await sendSoap(options, call, signal).catch((error: unknown) => {
    if (!isFault(error, "InvalidLogin")) throw error;
    throw new DriverError("rejected", `vCenter refused the login of ${userName}: check username and password`);
  });
  // A load balancer's cookie may be what leads back to the session.
  const cookie = headers["set-cookie"]?.map((header) => header.split(";")[0]).join("; ");
  if (!cookie) throw new Error("vCenter's answer to the login has no session cookie");
  return { session: new Session(options, content, cookie) };
}

function serviceOf(content: XmlElement, name: Service): Reference {
  const reference = referenceOf(elementsAt(content, name)[0]);
  if (!reference) throw new Error(`vCenter names no ${name}`);
  return reference;
}

/** One login. Once it has expired, each method throws `SessionExpired`, in whichever way vCenter tells of that. */
export class Session {
  constructor(
    private readonly options: VsphereOptions,
    private readonly content: XmlElement,
    private readonly cookie: string,
  ) {}

  service(name: Service): Reference {
    return serviceOf(this.content, name);
  }

  async call(call: SoapCall, signal: AbortSignal): Promise<XmlElement[]> {
    return (await sendSoap(this.options, call, signal, this.cookie)).values;
  }

  /** Undefined if the object does not exist. */
  async read(object: Reference, paths: readonly string[], signal: AbortSignal): Promise<ManagedObject | undefined> {
    try {
      return (await this.#retrieve(object.type, paths, { obj: referenceElement(object) }, signal))[0];
    } catch (error) {
      if (isFault(error, "ManagedObjectNotFound")) return undefined;
      throw error;
    }
  }

  /** The objects that a property of `holder` refers to. */
  readLinked(
    holder: Reference,
    link: string,
    type: string,
    paths: readonly string[],
    signal: AbortSignal,
  ): Promise<ManagedObject[]> {
    const selectSet = { "@xsi:type": "TraversalSpec", type: holder.type, path: link, skip: "false" };
    return this.#retrieve(type, paths, { obj: referenceElement(holder), skip: "true", selectSet }, signal);
  }

  /** Every object of the type that the account may see. */
  async readAll(type: string, paths: readonly string[], signal: AbortSignal): Promise<ManagedObject[]> {
    const parameters = { container: referenceElement(this.service("rootFolder")), type, recursive: "true" };
    const created = await this.call(
      { method: "CreateContainerView", on: this.service("viewManager"), parameters },
      signal,
    );
    const view = referenceOf(created[0]);
    if (!view) throw new Error("vCenter made no view of its inventory");
    try {
      return await this.readLinked(view, "view", type, paths, signal);
    } catch (error) {
      // A view dies with its session.
      const isViewGone = isFault(error, "ManagedObjectNotFound") && textAt(error.detail, "obj/#text") === view.id;
      throw isViewGone ? new SessionExpired(error.message) : error;
    } finally {
      // One that stays costs only some of vCenter's memory, until the session ends.
      await this.call({ method: "DestroyView", on: view }, signal).catch(() => {});
    }
  }

  async #retrieve(
    type: string,
    paths: readonly string[],
    objectSet: XmlElement,
    signal: AbortSignal,
  ): Promise<ManagedObject[]> {
    const on = this.service("propertyCollector");
    const propSet = { type, pathSet: paths.map((path) => ({ "#text": path })) };
    const parameters = { specSet: { propSet, objectSet }, options: { maxObjects: PAGE_SIZE } };
    const objects: ManagedObject[] = [];
    let [page] = await this.call({ method: "RetrievePropertiesEx", on, parameters }, signal);
    while (page) {
      for (const content of elementsAt(page, "objects")) objects.push(...objectOf(content));
      const token = textAt(page, "token/#text");
      if (!token) break;
      [page] = await this.call({ method: "ContinueRetrievePropertiesEx", on, parameters: { token } }, signal);
      if (!page) throw new Error("vCenter promised another page of its answer, and gave none");
    }
    return objects;
  }
}

function objectOf(content: XmlElement): ManagedObject[] {
  const reference = referenceOf(elementsAt(content, "obj")[0]);
  if (!reference) throw new Error("vCenter's answer has an object with no reference");
  const unread: string[] = [];
  // These arrive with HTTP 200.
  for (const missing of elementsAt(content, "missingSet")) {
    const fault = localizedFault(elementsAt(missing, "fault")[0], `a read of ${reference.id}`);
    if (READ_FAILURE.test(fault.type)) unread.push(textAt(missing, "path/#text") ?? "");
    if (fault.type === "NotAuthenticated") throw new SessionExpired(fault.message);
    if (fault.type === "ManagedObjectNotFound") return [];
  }
  const values = elementsAt(content, "propSet").map(
    (set) => [textAt(set, "name/#text") ?? "", elementsAt(set, "val")] as const,
  );
  return [{ reference, properties: Object.fromEntries(values), unread }];
}
