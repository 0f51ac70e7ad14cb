// Everything on the page is built from nodes. Text from the cluster is never parsed as markup.

export type Child = Node | string | false | undefined;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  if (className) node.className = className;
  fill(node, ...children);
  return node;
}

export function svgElement(tag: string, attributes: Readonly<Record<string, string | number>>): SVGElement {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  return node;
}

export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
}

/** An element of index.html. */
export function byId<Type extends HTMLElement>(id: string, type: new () => Type): Type {
  const node = document.getElementById(id);
  if (!(node instanceof type)) throw new Error(`the page has no #${id}`);
  return node;
}

/** A term and its value, for a `dl`. */
export function fact(term: string, ...value: Child[]): HTMLElement {
  return element("div", "", element("dt", "", term), element("dd", "", ...value));
}

/** A part of the page that is redrawn only when its data differs, so that a text selection outlives an update. */
export function region<Data>(node: HTMLElement, draw: (data: Data) => Child[]): (data: Data) => void {
  let drawn: string | undefined;
  return (data) => {
    const key = JSON.stringify(data);
    if (key !== drawn) fill(node, ...draw(data));
    drawn = key;
  };
}
