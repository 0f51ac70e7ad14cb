// Everything on the page is built from nodes. Text from the cluster is never parsed as markup.

export type Child = Node | string | false | undefined;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...nodesOf(children));
  return node;
}

export function svgElement(tag: string, attributes: Readonly<Record<string, string | number>>): SVGElement {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  return node;
}

/** Lets `patch` follow the element when it moves among its siblings. */
export function keyed<Type extends HTMLElement>(key: string, node: Type): Type {
  node.dataset.key = key;
  return node;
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

/**
 * Makes the parent's content equal to `children` by changing the nodes that it has, so that focus, scrolling and a
 * selection of text outlive an update. A child that is in the document already is kept as it is.
 */
export function patch(parent: Element, ...children: Child[]): void {
  const focused = document.activeElement;
  patchChildren(parent, nodesOf(children));
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function nodesOf(children: readonly Child[]): Node[] {
  return children.flatMap((child) => (!child ? [] : typeof child === "string" ? new Text(child) : child));
}

function keyOf(node: Node): string {
  return node instanceof HTMLElement ? `${node.nodeName} ${node.dataset.key ?? node.classList[0]}` : node.nodeName;
}

function patchChildren(parent: Element, wanted: readonly Node[]): void {
  const kept = new Set(wanted);
  const spare = new Map<string, ChildNode[]>();
  for (const old of [...parent.childNodes].reverse()) {
    if (kept.has(old)) continue;
    const alike = spare.get(keyOf(old)) ?? [];
    spare.set(keyOf(old), alike);
    alike.push(old);
  }
  const nodes = wanted.map((node) => {
    const old = node.parentNode === parent ? undefined : spare.get(keyOf(node))?.pop();
    if (old) copy(node, old);
    return old ?? node;
  });
  for (const old of [...spare.values()].flat()) old.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    // One node that moves towards the end is moved, and not all those that it passes.
    if (next?.nextSibling === node) next = next.nextSibling;
    if (next === node) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function copy(from: Node, to: Node): void {
  if (!(from instanceof Element && to instanceof Element)) {
    if (to.nodeValue !== from.nodeValue) to.nodeValue = from.nodeValue;
    return;
  }
  for (const name of to.getAttributeNames()) if (!from.hasAttribute(name)) to.removeAttribute(name);
  for (const { name, value } of from.attributes) {
    if (to.getAttribute(name) === value) continue;
    // The content security policy forbids the attribute, but not the property.
    if (name === "style") (to as HTMLElement).style.cssText = value;
    else to.setAttribute(name, value);
  }
  if (from instanceof HTMLElement && to instanceof HTMLElement) {
    if (from.onclick ?? to.onclick) to.onclick = from.onclick;
  }
  patchChildren(to, [...from.childNodes]);
}
