// Building the document. Strings only ever become text nodes.

const byId = (id) => document.getElementById(id);

const present = (children) =>
  children.flat().filter((child) => child !== undefined && child !== null && child !== false);

/** `el("a.item.dim", { href, onclick }, ...children)`. Absent values and children are skipped. */
function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

/** A list of `[label, value]`. */
function factList(facts) {
  const rows = facts.flatMap(([label, value]) => [el("dt", {}, label), el("dd", {}, value)]);
  return el("dl.facts", {}, rows);
}

const chip = (text, tone = "") => el(`span.chip.${tone}`, {}, text);

/** Text that loses its middle if it is too long, since names mostly differ at their ends. */
function squeezed(selector, text, kept = 13) {
  const characters = [...text];
  const cut = Math.max(0, characters.length - kept);
  const [head, tail] = [characters.slice(0, cut), characters.slice(cut)].map((part) => part.join(""));
  return el(`${selector}.squeezed`, { title: text }, el("span.clip", {}, head), el("span", {}, tail));
}

function copyButton(label, getText) {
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
