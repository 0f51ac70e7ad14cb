import type { IncomingHttpHeaders } from "node:http";
import type { DriverErrorCode } from "../../driver-error.js";
import { apiRequest } from "../../kit/api-request.js";
import { SessionExpired } from "../../kit/login-session.js";
import { elementsAt, formatXml, parseXml, textAt, type XmlElement } from "../../kit/xml.js";
import type { VsphereOptions } from "./schemas.js";

/** A managed object, such as the VirtualMachine vm-42. */
export interface Reference {
  readonly type: string;
  readonly id: string;
}

/** vCenter holds a request to its schema: keep the keys of `parameters` in the order that the API declares. */
export interface SoapCall {
  readonly method: string;
  readonly on: Reference;
  readonly parameters?: XmlElement;
}

// vCenter 7 and 8 both speak this version.
const SOAP_ACTION = '"urn:vim25/7.0"';
// A fault names only its own type, so these stand for InsufficientResourcesFault and all that extend it.
const FULL = /^(Insufficient\w+|NoDiskSpace|NumVirtualCpusExceedsLimit)$/;
const FINAL =
  /^(Invalid(Login|Argument|Name|Request|Datastore|Device\w+|Vm\w+)|NoPermission|NotSupported|NoCompatibleHost\w*|NotEnough\w*Cpus|\w+NotSupported|FileTooLarge)$/;

/** A call or its task failed. */
export class Fault extends Error {
  override readonly name = "Fault";
  readonly driverCode?: DriverErrorCode;

  constructor(
    readonly type: string,
    readonly detail: XmlElement,
    subject: string,
    explanation = "",
  ) {
    const privilege = textAt(detail, "privilegeId/#text");
    const object = textAt(detail, "object/#text");
    const lack = type === "NoPermission" && privilege ? ` (the account lacks ${privilege} on ${object})` : "";
    super(`vCenter failed ${subject} with ${type}${lack}${explanation && `: ${explanation}`}`);
    if (FULL.test(type)) this.driverCode = "out-of-capacity";
    else if (FINAL.test(type)) this.driverCode = "rejected";
  }
}

export function isFault(error: unknown, type: string): error is Fault {
  return error instanceof Fault && error.type === type;
}

/** Reads a LocalizedMethodFault, which is how a task or a property tells of its failure. */
export function localizedFault(error: XmlElement | undefined, subject: string): Fault {
  const [detail = {}] = elementsAt(error ?? {}, "fault");
  const type = schemaTypeOf(detail) ?? "an unknown fault";
  return new Fault(type, detail, subject, textAt(error ?? {}, "localizedMessage/#text"));
}

export async function sendSoap(
  { url, tls }: VsphereOptions,
  { method, on, parameters }: SoapCall,
  signal: AbortSignal,
  cookie?: string,
): Promise<{ readonly values: XmlElement[]; readonly headers: IncomingHttpHeaders }> {
  const endpoint = new URL(`${url.trim().replace(/(?<!\/)(\/sdk|\/ui(\/.*)?)?\/*$/, "")}/sdk`);
  const { status, headers, body } = await apiRequest(endpoint, {
    method: "POST",
    headers: { "Content-Type": "text/xml; charset=utf-8", SOAPAction: SOAP_ACTION, ...(cookie && { Cookie: cookie }) },
    body: formatXml({
      "soap:Envelope": {
        "@xmlns:soap": "http://schemas.xmlsoap.org/soap/envelope/",
        "@xmlns:xsd": "http://www.w3.org/2001/XMLSchema",
        "@xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
        "soap:Body": { [method]: { "@xmlns": "urn:vim25", _this: referenceElement(on), ...parameters } },
      },
    }),
    signal,
    tls,
  });
  const content = bodyOf(body);
  const response = childNamed(content, `${method}Response`);
  if (status === 200 && response) return { values: elementsAt(response, "returnval"), headers };
  const fault = childNamed(content, "Fault");
  if (!fault) throw new Error(`${endpoint.origin} answered ${method} with ${status}, and not in vCenter's SOAP`);
  const error = faultOf(fault, method);
  throw error.type === "NotAuthenticated" ? new SessionExpired(error.message) : error;
}

function bodyOf(text: string): XmlElement | undefined {
  try {
    return childNamed(childNamed(parseXml(text), "Envelope"), "Body");
  } catch {
    return undefined;
  }
}

function faultOf(fault: XmlElement, method: string): Fault {
  const [details = {}] = elementsAt(fault, "detail");
  const name = Object.keys(details).find((key) => Array.isArray(details[key])) ?? "an unknown fault";
  const [detail = {}] = elementsAt(details, name);
  const type = schemaTypeOf(detail) ?? name.replace(/Fault$/, "");
  return new Fault(type, detail, method, textAt(fault, "faultstring/#text"));
}

/** Whatever prefix the server has given it. */
function childNamed(parent: XmlElement | undefined, name: string): XmlElement | undefined {
  const key = Object.keys(parent ?? {}).find((key) => key === name || key.endsWith(`:${name}`));
  return parent && key ? elementsAt(parent, key)[0] : undefined;
}

/** The element's xsi:type, under any prefix. A plain `type` is something else: the kind of a reference. */
export function schemaTypeOf(element: XmlElement): string | undefined {
  const key = Object.keys(element).find((key) => /^@.+:type$/.test(key));
  return key && textAt(element, key);
}

export function referenceElement({ type, id }: Reference): XmlElement {
  return { "@type": type, "#text": id };
}

export function referenceOf(element: XmlElement | undefined): Reference | undefined {
  const [type, id] = [textAt(element ?? {}, "@type"), textAt(element ?? {}, "#text")];
  return type && id ? { type, id } : undefined;
}

/** An element of an answer, fit to be sent back: its prefixes are those of our envelope. */
export function echoOf(element: XmlElement): XmlElement {
  const children = Object.keys(element).filter((key) => Array.isArray(element[key]));
  return {
    "@xsi:type": schemaTypeOf(element),
    "@type": element["@type"],
    "#text": element["#text"],
    ...Object.fromEntries(children.map((name) => [name, elementsAt(element, name).map(echoOf)])),
  };
}
