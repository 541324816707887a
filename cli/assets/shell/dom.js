// Builds the elements that all pages share, and formats the numbers in them.
//
// Names, errors and dumps come from files that may hold anything, so a string only ever becomes a
// text node or an attribute's value. No script assigns markup.

/**
 * What may go into an element. `undefined`, `null` and `false` are skipped, so that a caller can
 * write `count > 0 && el(...)` for a child that is not always there.
 * @typedef {Node | string | undefined | null | false} Child
 */

/** @param {string} id */
export const byId = (id) => document.getElementById(id);

/**
 * Flattens `values` by one level, and drops `undefined`, `null` and `false`.
 * @param {any[]} values
 */
export function present(values) {
  return values.flat().filter((value) => value !== undefined && value !== null && value !== false);
}

/**
 * Creates an element, as in `el("a.item.dim", { href, onclick }, "text")`.
 * @param {string} selector The tag, then each class after a dot. An empty class is skipped.
 * @param {Record<string, any>} [attributes] `onclick` and the like add listeners. An attribute
 *   whose value is `undefined` is skipped.
 * @param {...(Child | Child[])} children
 * @returns {HTMLElement}
 */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  fill(element, ...children);
  return element;
}

/**
 * Replaces the children of `element`.
 * @param {Element} element
 * @param {...(Child | Child[])} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

/**
 * Puts `text` into `element`, or hides `element` if there is no text.
 * @param {HTMLElement} element
 * @param {string | undefined | null} text
 */
export function showNote(element, text) {
  fill(element, text);
  element.hidden = !text;
}

/**
 * Labels and their values, in two columns.
 * @param {[label: string, value: Child | Child[]][]} facts
 */
export function factList(facts) {
  const rows = facts.flatMap(([label, value]) => [el("dt", {}, label), el("dd", {}, value)]);
  return el("dl.facts", {}, rows);
}

/**
 * A small rounded label.
 * @param {string} text
 * @param {string} [tone] A class that colours the label, such as `good`, `bad`, `warn` or `dim`.
 */
export const chip = (text, tone = "") => el(`span.chip.${tone}`, {}, text);

/**
 * Text that loses its middle if it is too long, since names mostly differ at their ends.
 * @param {string} selector As for `el`.
 * @param {string} text
 * @param {number} [tailLength] How many characters at the end are always shown.
 */
export function squeezed(selector, text, tailLength = 13) {
  const characters = [...text];
  const cut = Math.max(0, characters.length - tailLength);
  const head = el("span.clip", {}, characters.slice(0, cut).join(""));
  const tail = el("span", {}, characters.slice(cut).join(""));
  return el(`${selector}.squeezed`, { title: text }, head, tail);
}

/**
 * @param {string} label
 * @param {() => string} getText Called at each click, so that a long text is built only on demand.
 */
export function copyButton(label, getText) {
  const button = el("button", {}, label);
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(getText());
      button.textContent = "Copied";
    } catch {
      button.textContent = "No clipboard";
    }
    setTimeout(() => (button.textContent = label), 1200);
  };
  return button;
}

/**
 * The line "and 3 more errors" under a list that was cut short, or nothing if `count` is not positive.
 * @param {number} count
 * @param {string} noun
 * @returns {Child}
 */
export const andMore = (count, noun) => count > 0 && el("p.dim", {}, `and ${counted(count, `more ${noun}`)}`);

/** @param {number} value */
export const formatNumber = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 4 });

/**
 * "1 pass", or "1,200 passes".
 * @param {number} count
 * @param {string} noun In the singular.
 */
export function counted(count, noun) {
  const plural = noun.endsWith("s") ? `${noun}es` : `${noun}s`;
  return `${formatNumber(count)} ${count === 1 ? noun : plural}`;
}

/** @param {number} ns */
export function formatDuration(ns) {
  if (ns < 1e3) return `${ns} ns`;
  if (ns < 1e6) return `${(ns / 1e3).toFixed(0)} µs`;
  if (ns < 1e9) return `${(ns / 1e6).toFixed(1)} ms`;
  return `${(ns / 1e9).toFixed(2)} s`;
}
