// What every page has: embedded data, keyboard shortcuts, the URL's fragment, sidebars and a theme.
//
// The markup is in `templates/page.html`. Importing this module sets up the Theme and Keys buttons.

import { byId, el } from "./dom.js";

/**
 * Parses the JSON that the command embedded. Call this once: the JSON's text may be large, so it is
 * removed from the document.
 */
export function readPageData() {
  const holder = byId("data");
  holder.remove();
  return JSON.parse(holder.textContent);
}

/**
 * Decodes a `Pack` of `cli/src/pages/shell.rs`.
 * @param {number} index The position of the pack among those of the page.
 */
export async function unpack(index) {
  const holder = () => byId("packed")?.children[index];
  // The packs follow the script, so the browser may still be reading them. A pack is complete once
  // the next one has begun.
  while (document.readyState === "loading" && !holder()?.nextSibling) {
    await new Promise((wake) => setTimeout(wake, 10));
  }
  const binary = atob(holder().content.textContent);
  const bytes = new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
  const inflated = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Response(inflated).json();
}

/**
 * The fields of the URL's fragment, such as `{ shader: "blur" }` for `#shader=blur`.
 * @param {string} [link] Another fragment to read.
 * @returns {Record<string, string | undefined>}
 */
export function readFragment(link = location.hash) {
  return Object.fromEntries(new URLSearchParams(link.slice(1)));
}

/**
 * A link to the fragment with those of `fields` that are defined. `:` and `/` stay readable, since
 * most names of passes and shaders hold them.
 * @param {Record<string, string | undefined>} fields
 */
export function fragmentLink(fields) {
  const defined = Object.entries(fields).filter(([, value]) => value !== undefined);
  return `#${new URLSearchParams(defined)}`.replaceAll("%3A", ":").replaceAll("%2F", "/").replace(/=(?=&|$)/g, "");
}

/** @type {Map<string, () => void>} */
const keyActions = new Map();

/**
 * Adds a shortcut, and lists it in the Keys dialog.
 * @param {string[]} keys Values of `KeyboardEvent.key`.
 * @param {string} description
 * @param {() => void} action
 */
export function bindKeys(keys, description, action) {
  for (const key of keys) keyActions.set(key, action);
  const names = keys.map((key) => el("kbd", {}, key.replace("Arrow", "")));
  const list = byId("keys").querySelector("dl");
  list.append(el("dt", {}, names), el("dd", {}, description));
}

function runShortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || byId("keys").open) return;
  // In a listing the arrow keys scroll, and in a <select> they choose. They must not also be shortcuts.
  if (event.key.startsWith("Arrow") && event.target.matches(".code, select")) return;
  if (event.target instanceof HTMLInputElement) {
    if (event.key !== "Escape") return;
    // By default, Escape would also empty a search box.
    event.preventDefault();
    event.target.blur();
  } else if (keyActions.has(event.key)) {
    event.preventDefault();
    keyActions.get(event.key)();
  }
}

/** A sidebar that folds away in a narrow window, behind a button in the top bar. */
export class Sidebar {
  /** @type {Sidebar[]} */
  static #all = [];

  /**
   * @param {HTMLElement} element
   * @param {string} label The text of the button.
   */
  constructor(element, label) {
    const toggle = () => {
      if (this.#isOpen) this.close();
      else this.open();
    };
    this.element = element;
    this.button = el("button", { "aria-expanded": false, onclick: toggle }, label);
    element.classList.add("folds");
    const closeAfterChoice = ({ target }) => {
      if (target.closest("a.item, .leaf")) this.close();
    };
    element.addEventListener("click", closeAfterChoice, { capture: true });
    element.addEventListener("keydown", ({ key }) => {
      if (key === "Escape") this.close();
    });
    document.addEventListener("pointerdown", ({ target }) => {
      if (!element.contains(target) && target !== this.button) this.close();
    });
    byId("sidebar-buttons").append(this.button);
    Sidebar.#all.push(this);
  }

  get #isOpen() {
    return this.element.classList.contains("open");
  }

  /** @param {boolean} hidden */
  set hidden(hidden) {
    this.element.hidden = hidden;
    this.button.hidden = hidden;
  }

  /** Does nothing in a wide window, where the sidebar is always shown and has no button. */
  open() {
    if (!this.button.checkVisibility()) return;
    for (const other of Sidebar.#all) other.close();
    this.element.classList.add("open");
    this.button.ariaExpanded = "true";
    this.element.querySelector(".item[tabindex='0']")?.focus();
  }

  close() {
    if (!this.#isOpen) return;
    if (this.element.contains(document.activeElement)) this.button.focus();
    this.element.classList.remove("open");
    this.button.ariaExpanded = "false";
  }
}

const THEME_KEY = "shaderdump-theme";

/** Browsers may deny storage to a local file. The chosen theme then lasts only for this visit. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? systemTheme) === "dark" ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME_KEY, dataset.theme));
}

const savedTheme = withStorage((storage) => storage.getItem(THEME_KEY));
if (savedTheme) document.documentElement.dataset.theme = savedTheme;

const showKeys = () => byId("keys").showModal();
byId("theme").onclick = toggleTheme;
byId("show-keys").onclick = showKeys;
bindKeys(["?"], "This list", showKeys);
bindKeys(["t"], "Light or dark", toggleTheme);
document.addEventListener("keydown", runShortcut);
