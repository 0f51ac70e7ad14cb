import { XMLBuilder, XMLParser } from "fast-xml-parser";

/** Attributes are keys that start with `@`, text is `#text`, and every other key holds child elements. */
export interface XmlElement {
  readonly [key: string]: string | XmlElement | readonly XmlElement[] | undefined;
}

const NOTATION = { ignoreAttributes: false, attributeNamePrefix: "@" };

const parser = new XMLParser({
  ...NOTATION,
  alwaysCreateTextNode: true,
  parseTagValue: false,
  ignoreDeclaration: true,
  // Turns on numeric references such as &#10; too.
  htmlEntities: true,
  isArray: (_name, _path, _isLeaf, isAttribute) => !isAttribute,
});
const builder = new XMLBuilder({ ...NOTATION, suppressEmptyNode: true, suppressBooleanAttributes: false });

/** Throws on XML that is not well-formed. */
export function parseXml(text: string): XmlElement {
  return parser.parse(text, true) as XmlElement;
}

/** Escapes every text and attribute. */
export function formatXml(document: XmlElement): string {
  return builder.build(document);
}

/** The elements at a path such as `devices/disk`. */
export function elementsAt(element: XmlElement, path: string): XmlElement[] {
  return path
    .split("/")
    .reduce(
      (parents, name) => parents.flatMap((parent) => parent[name] ?? []).filter((child) => typeof child !== "string"),
      [element],
    );
}

/** The first text or attribute at a path such as `target/path/#text` or `source/@file`. */
export function textAt(element: XmlElement, path: string): string | undefined {
  const cut = path.lastIndexOf("/");
  const value = (cut < 0 ? element : elementsAt(element, path.slice(0, cut))[0])?.[path.slice(cut + 1)];
  return typeof value === "string" ? value : undefined;
}
