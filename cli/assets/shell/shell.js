// What every page has: its data, keys, a theme, and a place in the URL's fragment.

/** Call it once: the JSON's text is dropped, since it may be large. */
function pageData() {
  const holder = byId("data");
  holder.remove();
  return JSON.parse(holder.textContent);
}

/** Reads what `src/pages/shell/pack.rs` wrote. */
async function unpack(index) {
  const holder = () => byId("packed")?.children[index];
  // In a page that is still loading, it is whole once the next one has begun.
  while (document.readyState === "loading" && !holder()?.nextSibling) await new Promise((wake) => setTimeout(wake, 10));
  const text = atob(holder().content.textContent);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

const keyActions = new Map();

/** Binds `KeyboardEvent.key` values, and lists them under Keys. */
function bindKeys(keys, description, action) {
  for (const key of keys) keyActions.set(key, action);
  const names = keys.map((key) => el("kbd", {}, key.replace("Arrow", "")));
  byId("keys").querySelector("dl").append(el("dt", {}, names), el("dd", {}, description));
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || byId("keys").open) return;
  // Where the arrows scroll or choose, they do only that.
  if (event.key.startsWith("Arrow") && event.target.matches(".code, select")) return;
  if (event.target instanceof HTMLInputElement) {
    if (event.key !== "Escape") return;
    // The browser would also empty the box.
    event.preventDefault();
    event.target.blur();
  } else if (keyActions.has(event.key)) {
    event.preventDefault();
    keyActions.get(event.key)();
  }
});

const fragment = {
  read: () => Object.fromEntries(new URLSearchParams(location.hash.slice(1))),
  link(place) {
    const pairs = Object.entries(place).filter(([, value]) => value !== undefined);
    return `#${new URLSearchParams(pairs)}`.replaceAll("%3A", ":").replaceAll("%2F", "/");
  },
};

/** Browsers may deny storage to a local file, and then the choice lasts for this visit. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
  withStorage((storage) => storage.setItem("shaderdump-theme", dataset.theme));
}

{
  const theme = withStorage((storage) => storage.getItem("shaderdump-theme"));
  if (theme) document.documentElement.dataset.theme = theme;
  const showKeys = () => byId("keys").showModal();
  byId("theme").onclick = toggleTheme;
  byId("show-keys").onclick = showKeys;
  bindKeys(["?"], "This list", showKeys);
  bindKeys(["t"], "Light or dark", toggleTheme);
}
