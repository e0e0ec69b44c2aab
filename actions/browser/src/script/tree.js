// The page's tree as it is rendered: a shadow root stands in for its host's children, and a slot holds what it is given.
// A form's fields hide the form's own members, so a node that may be a form is read through `native`.

/** @typedef {{ closedRoots: WeakMap<Element, ShadowRoot>, isListening: boolean }} Memory */

/** @returns {Memory} It lasts as long as the document, and the page's scripts cannot reach it. */
export function memory() {
  const key = Symbol.for("chamberlain");
  const world = /** @type {Record<symbol, Memory>} */ (/** @type {unknown} */ (globalThis));
  world[key] ??= { closedRoots: new WeakMap(), isListening: false };
  return world[key];
}

/**
 * The node with the DOM's own members, even if it has an `<input name=children>`.
 * Only forms need this: in an isolated world, no name hides a member of `document` or `window`.
 * @template {Node} T @param {T} node @returns {T}
 */
export function native(node) {
  if (!(node instanceof HTMLFormElement)) return node;
  return new Proxy(node, {
    get(form, name) {
      const member = Reflect.get(HTMLFormElement.prototype, name, form);
      return typeof member === "function" ? member.bind(form) : member;
    },
  });
}

/** @param {Node} node From the host, which sees into closed shadow roots. */
export function rememberRootsOf(node) {
  const root = native(node).getRootNode();
  if (!(root instanceof ShadowRoot)) return;
  if (root.mode === "closed") memory().closedRoots.set(root.host, root);
  rememberRootsOf(root.host);
}

/** @param {Element} element @returns {ShadowRoot | undefined} */
export function shadowOf(element) {
  return native(element).shadowRoot ?? memory().closedRoots.get(element);
}

/** @param {Element} element @returns {(Element | Text)[]} */
export function childrenOf(element) {
  const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  const children = assigned.length > 0 ? assigned : [...(shadowOf(element) ?? native(element)).childNodes];
  return children.filter((child) => child instanceof Element || child instanceof Text);
}

/** @param {Element | Text} node @returns {Element | null} */
export function parentOf(node) {
  const parent = native(node).parentNode;
  if (parent instanceof ShadowRoot) return parent.host;
  if (!(parent instanceof Element)) return null;
  // `assignedSlot` is null for a closed root.
  const slots = [...(shadowOf(parent)?.querySelectorAll("slot") ?? [])];
  return native(node).assignedSlot ?? slots.find((slot) => slot.assignedNodes().includes(node)) ?? parent;
}

/** @param {Element | Text} node @returns {Element[]} From the inside out, with the node itself if it is an element. */
export function pathOf(node) {
  const path = [];
  for (let each = node instanceof Element ? node : parentOf(node); each; each = parentOf(each)) path.push(each);
  return path;
}

/** @param {Element | Text} node @param {string} selector @returns {Element | undefined} */
export function closest(node, selector) {
  return pathOf(node).find((each) => native(each).matches(selector));
}

/** @param {Element} root @param {Element[]} found @returns {Element[]} The root and all within it, in order. */
export function elementsIn(root, found = []) {
  found.push(root);
  for (const child of childrenOf(root)) {
    if (child instanceof Element) elementsIn(child, found);
  }
  return found;
}

/** @template T @param {() => T} compute @returns {() => T} Runs once a step, since each step loads the script anew. */
export function once(compute) {
  /** @type {{ value: T } | undefined} */
  let known;
  return () => {
    known ??= { value: compute() };
    return known.value;
  };
}

export const allElements = once(() => (document.documentElement ? elementsIn(document.documentElement) : []));
