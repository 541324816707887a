// In a narrow window a sidebar folds away, behind a button in the top bar.

class Sidebar {
  static all = [];

  constructor(element, label) {
    const toggle = () => (this.isOpen ? this.close() : this.open());
    Object.assign(this, { element, button: el("button", { "aria-expanded": false, onclick: toggle }, label) });
    element.classList.add("folds");
    element.addEventListener("click", (event) => event.target.closest("a.item, .leaf") && this.close(), true);
    element.addEventListener("keydown", (event) => event.key === "Escape" && this.close());
    document.addEventListener("pointerdown", ({ target }) => {
      if (!element.contains(target) && target !== this.button) this.close();
    });
    byId("sidebar-buttons").append(this.button);
    Sidebar.all.push(this);
  }

  get isOpen() {
    return this.element.classList.contains("open");
  }

  set hidden(hidden) {
    this.element.hidden = this.button.hidden = hidden;
  }

  /** It does nothing in a wide window, where the sidebar is always there. */
  open() {
    if (!this.button.checkVisibility()) return;
    for (const other of Sidebar.all) other.close();
    this.element.classList.add("open");
    this.button.ariaExpanded = true;
    this.element.querySelector(".item[tabindex='0']")?.focus();
  }

  close() {
    if (!this.isOpen) return;
    if (this.element.contains(document.activeElement)) this.button.focus();
    this.element.classList.remove("open");
    this.button.ariaExpanded = false;
  }
}
