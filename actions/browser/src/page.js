// Runs in the page, in a world apart from the page's own scripts. `page.rs` calls the default export.

/** @typedef {{ selector?: string | null, text?: string | null, value?: string, direction?: string | null }} Arguments */

const MAX_TEXT = 12000;
const MAX_ELEMENTS = 120;
const INTERACTIVE =
  "a[href], button, input:not([type=hidden]), select, textarea, summary, [contenteditable]:not([contenteditable=false]), " +
  "[onclick], [tabindex]:not([tabindex='-1']), [role=button], [role=link], [role=tab], [role=menuitem], [role=option], " +
  "[role=checkbox], [role=radio], [role=switch], [role=combobox], [role=textbox]";
const STYLES = [
  "display",
  "position",
  "color",
  "background-color",
  "font",
  "margin",
  "padding",
  "border",
  "opacity",
  "z-index",
];
const SET_WHOLE = ["date", "time", "datetime-local", "month", "week", "color", "range"];
/** Between the selector of a shadow host and one inside it. */
const INTO_SHADOW = " >>> ";

class Refusal {
  /** @param {"absent" | "unready" | "invalid"} kind @param {string} message */
  constructor(kind, message) {
    this.reply = { [kind]: message };
  }
}

/** @param {string} text @param {number} most @returns {string} Never half a surrogate pair, which is no JSON. */
function cut(text, most) {
  return (text.length > most ? `${text.slice(0, most)}…` : text).toWellFormed();
}

/** @param {Element} element @returns {boolean} */
function isVisible(element) {
  const { width, height } = element.getBoundingClientRect();
  return width > 0 && height > 0 && element.checkVisibility({ visibilityProperty: true });
}

/** @param {ParentNode} root @returns {Element[]} Also those in open shadow roots. */
function descendants(root) {
  return [...root.querySelectorAll("*")].flatMap((each) =>
    each.shadowRoot ? [each, ...descendants(each.shadowRoot)] : each,
  );
}

/** @param {Element} element @returns {string} */
function textOf(element) {
  // biome-ignore lint/performance/useDomNodeTextContent: only the visible text is wanted.
  return element instanceof HTMLElement ? element.innerText : (element.textContent ?? "");
}

/** @param {Element} element @returns {string} What a person would call it. */
function nameOf(element) {
  const isField =
    element instanceof HTMLInputElement ||
    element instanceof HTMLTextAreaElement ||
    element instanceof HTMLSelectElement;
  const isButton = element instanceof HTMLInputElement && ["submit", "button", "reset"].includes(element.type);
  const label = isField ? element.labels?.[0] : element;
  const own = isButton ? element.value : label && textOf(label);
  const others = ["aria-label", "placeholder", "title", "name"].map((name) => element.getAttribute(name));
  const name = [own, ...others, element.querySelector("img")?.alt].find((candidate) => candidate?.trim());
  return (name ?? "").replace(/\s+/g, " ").trim();
}

/** @param {string} selector @returns {Element} The first visible match, else the first. */
function find(selector) {
  /** @type {Element[]} */
  let matches = [];
  try {
    selector.split(INTO_SHADOW).forEach((part, depth) => {
      const roots = depth === 0 ? [document] : matches.flatMap((host) => host.shadowRoot ?? []);
      matches = roots.flatMap((root) => [...root.querySelectorAll(part)]);
    });
  } catch {
    throw new Refusal("invalid", `${selector} is not a valid CSS selector`);
  }
  const found = matches.find(isVisible) ?? matches[0];
  if (!found) throw new Refusal("absent", `nothing matches ${selector}`);
  return found;
}

/** @param {string} text @returns {Element} A control before plain text, and a whole match before a part. */
function findByText(text) {
  const wanted = text.replace(/\s+/g, " ").toLowerCase();
  const visible = descendants(document.body ?? document).filter(isVisible);
  const controls = visible.filter((each) => each.matches(INTERACTIVE));
  for (const isWhole of [true, false]) {
    for (const candidates of [controls, visible]) {
      const matches = candidates.filter((each) => {
        const name = nameOf(each).toLowerCase();
        return isWhole ? name === wanted : name.includes(wanted);
      });
      const innermost = matches.find((each, index) => !each.contains(matches[index + 1] ?? null));
      if (innermost) return innermost;
    }
  }
  throw new Refusal("absent", `nothing visible has the text ${JSON.stringify(text)}`);
}

/** @param {Element} element @returns {string} A selector that matches it alone. */
function selectorOf(element) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const prefix = root instanceof ShadowRoot ? selectorOf(root.host) + INTO_SHADOW : "";
  const steps = [];
  for (let /** @type {Element | null} */ node = element; node; node = node.parentElement) {
    const [tag, id, name] = [CSS.escape(node.localName), node.getAttribute("id"), node.getAttribute("name")];
    const short = [id && `#${CSS.escape(id)}`, name && `${tag}[name=${CSS.escape(name)}]`, tag];
    const unique = short.find((selector) => selector && root.querySelectorAll(selector).length === 1);
    if (unique) return prefix + [unique, ...steps].join(" > ");
    steps.unshift(`${tag}:nth-child(${[...(node.parentNode?.children ?? [])].indexOf(node) + 1})`);
  }
  return prefix + steps.join(" > ");
}

/** @param {Element} element @returns {Record<string, unknown>} */
function describe(element) {
  const isInput = element instanceof HTMLInputElement;
  const isToggle = isInput && ["checkbox", "radio"].includes(element.type);
  const hasValue =
    (isInput && !isToggle && element.type !== "password") ||
    element instanceof HTMLTextAreaElement ||
    element instanceof HTMLSelectElement;
  return {
    selector: selectorOf(element).toWellFormed(),
    role: cut(element.getAttribute("role") ?? (isInput ? `input ${element.type}` : element.localName), 40),
    text: cut(nameOf(element), 80),
    value: (hasValue && cut(element.value, 80)) || undefined,
    href: element instanceof HTMLAnchorElement ? cut(element.href, 120) : undefined,
    checked: isToggle ? element.checked : undefined,
    disabled: element.matches(":disabled") || undefined,
  };
}

/** @param {Element} element @param {string} name */
function bringIntoView(element, name) {
  if (!isVisible(element)) throw new Refusal("unready", `${name} is hidden`);
  if (element.matches(":disabled")) throw new Refusal("unready", `${name} is disabled`);
  element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
}

/** @returns {Element} Many apps scroll a panel, and not the document. */
function scroller() {
  const whole = document.scrollingElement ?? document.documentElement;
  let node = whole.scrollHeight > innerHeight ? null : document.elementFromPoint(innerWidth / 2, innerHeight / 2);
  while (node && !(node.scrollHeight > node.clientHeight && /auto|scroll/.test(getComputedStyle(node).overflowY))) {
    node = node.parentElement;
  }
  return node ?? whole;
}

/** @returns {{ url: string, title: string, viewport: { width: number, height: number } }} */
function position() {
  const [scale, view] = [visualViewport?.scale ?? 1, visualViewport ?? { width: innerWidth, height: innerHeight }];
  const viewport = { width: Math.round(view.width * scale), height: Math.round(view.height * scale) };
  return { url: cut(location.href, 2000), title: cut(document.title, 200), viewport };
}

/** @type {Record<string, (given: Arguments) => unknown>} */
const STEPS = {
  position,

  snapshot({ selector }) {
    const root = selector ? find(selector) : (document.body ?? document.documentElement);
    const all = [root, ...descendants(root.shadowRoot ?? root)];
    const inShadows = all.flatMap((each) => [...(each.shadowRoot?.children ?? [])]).filter(isVisible);
    const text = [root, ...inShadows]
      .map(textOf)
      .join("\n")
      .replace(/\n{3,}/g, "\n\n")
      .trim();
    const controls = all.filter((each) => each.matches(INTERACTIVE) && isVisible(each));
    const truncated = text.length > MAX_TEXT || controls.length > MAX_ELEMENTS;
    return {
      ...position(),
      text: cut(text, MAX_TEXT),
      elements: controls.slice(0, MAX_ELEMENTS).map(describe),
      truncated,
    };
  },

  inspect({ selector }) {
    const element = find(selector ?? "");
    const [{ x, y, width, height }, style] = [element.getBoundingClientRect(), getComputedStyle(element)];
    return {
      ...describe(element),
      visible: isVisible(element),
      box: { x, y, width, height },
      attributes: Object.fromEntries(
        [...element.attributes].slice(0, 40).map(({ name, value }) => [cut(name, 60), cut(value, 200)]),
      ),
      styles: Object.fromEntries(STYLES.map((name) => [name, cut(style.getPropertyValue(name), 200)])),
      html: cut(element.outerHTML, 2000),
    };
  },

  // Where a click would reach the element.
  aim({ selector, text }) {
    const [element, name] = selector ? [find(selector), selector] : [findByText(text ?? ""), JSON.stringify(text)];
    bringIntoView(element, name);
    // A link that wraps has a gap in the middle of its whole box.
    const box =
      [...element.getClientRects()].find(({ width, height }) => width > 0 && height > 0) ??
      element.getBoundingClientRect();
    const x = (Math.max(box.left, 0) + Math.min(box.right, innerWidth)) / 2;
    const y = (Math.max(box.top, 0) + Math.min(box.bottom, innerHeight)) / 2;
    const hit = /** @type {Document | ShadowRoot} */ (element.getRootNode()).elementFromPoint(x, y);
    if (hit && !element.contains(hit) && !hit.contains(element) && hit.closest("label")?.control !== element) {
      throw new Refusal("unready", `${name} is covered by ${selectorOf(hit)}`);
    }
    // There is only this one page for a link or a form to open in.
    element.closest("a[target=_blank], form[target=_blank]")?.setAttribute("target", "_self");
    return { x: x - (visualViewport?.offsetLeft ?? 0), y: y - (visualViewport?.offsetTop ?? 0) };
  },

  // Focuses a field and selects its text, so that typing replaces it. False if it takes no typing, and is set here.
  focus({ selector, value = "" }) {
    const element = find(selector ?? "");
    bringIntoView(element, selector ?? "");
    if (
      element instanceof HTMLSelectElement ||
      (element instanceof HTMLInputElement && SET_WHOLE.includes(element.type))
    ) {
      const options = element instanceof HTMLSelectElement ? [...element.options] : [];
      const [before, wanted] = [element.value, options.find(({ label }) => label === value)?.value ?? value];
      element.focus();
      element.value = wanted;
      if (element.value !== wanted) {
        element.value = before;
        throw new Refusal(
          "invalid",
          cut(`${selector} does not take that value. ${options.map(({ label }) => label).join(", ")}`, 1000),
        );
      }
      for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, { bubbles: true }));
      return false;
    }
    if (!(element instanceof HTMLElement) || !element.matches(":read-write")) {
      throw new Refusal("invalid", `${selector} is no field that takes typing`);
    }
    element.focus();
    if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) element.select();
    else getSelection()?.selectAllChildren(element);
    return true;
  },

  scroll({ selector, direction }) {
    const panel = scroller();
    const page = panel.clientHeight * 0.9;
    const tops = { up: panel.scrollTop - page, down: panel.scrollTop + page, top: 0, bottom: panel.scrollHeight };
    if (selector) find(selector).scrollIntoView({ block: "center", behavior: "instant" });
    else panel.scrollTo({ top: tops[/** @type {keyof typeof tops} */ (direction)], behavior: "instant" });
    return { ...position(), scrollY: Math.round(panel.scrollTop), maxScrollY: panel.scrollHeight - panel.clientHeight };
  },

  // The element's part of the document, else all of the document.
  area({ selector }) {
    const { scrollWidth, scrollHeight } = document.scrollingElement ?? document.documentElement;
    if (!selector)
      return { x: 0, y: 0, width: Math.max(scrollWidth, innerWidth), height: Math.max(scrollHeight, innerHeight) };
    const element = find(selector);
    if (!isVisible(element)) throw new Refusal("unready", `${selector} is hidden`);
    element.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
    const { x, y, width, height } = element.getBoundingClientRect();
    return { x: x + scrollX, y: y + scrollY, width, height };
  },
};

/** @param {{ step: string, arguments: Arguments }} request @returns {object} */
function perform(request) {
  try {
    return { done: STEPS[request.step]?.(request.arguments) };
  } catch (error) {
    if (error instanceof Refusal) return error.reply;
    throw error;
  }
}

export default perform;
