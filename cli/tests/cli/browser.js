// Gives a browser test its helpers. This runs before the page's own script, to see that script's errors.
// The helpers only read the document. Every action is real input, which `browser.rs` asks the browser for.
window.browserTest = (() => {
  const problems = [];
  addEventListener("error", (event) => problems.push(`script error: ${event.message}`));
  addEventListener("unhandledrejection", (event) => problems.push(`rejected: ${event.reason}`));
  addEventListener("securitypolicyviolation", (event) => problems.push(`request: ${event.blockedURI}`));

  const KEY_CODES = { Backspace: 8, Tab: 9, Enter: 13, Escape: 27, End: 35, Home: 36, ArrowLeft: 37, ArrowUp: 38, ArrowRight: 39, ArrowDown: 40 };
  const MODIFIERS = { ctrl: 2, shift: 8 };

  const send = (method, params) =>
    new Promise((resolve) => {
      run.resume = resolve;
      tellDriver(JSON.stringify({ method, params }));
    });
  const frame = () => new Promise(requestAnimationFrame);
  // On a busy machine, a new address is announced some frames late.
  let announced = location.href;
  addEventListener("hashchange", (event) => (announced = event.newURL));
  /** One frame delivers the events of an action, and the next those that their handlers caused. */
  async function settle() {
    await frame();
    while (announced !== location.href || document.body.ariaBusy === "true") await frame();
    await frame();
  }
  async function until(holds) {
    const end = performance.now() + 10000;
    while (!holds()) {
      if (performance.now() > end) throw new Error(`never true: ${holds}`);
      await frame();
    }
    await settle();
  }

  let checks = 0;
  const all = (selector) =>
    [...document.querySelectorAll(selector)].filter((found) => found.checkVisibility({ visibilityProperty: true }));
  /** The first visible match if `target` is a selector, or else the element `target` itself. */
  function one(target) {
    const found = target instanceof Element ? target : all(target)[0];
    if (!found) throw new Error(`nothing visible matches ${target}`);
    return found;
  }
  function check(holds, problem) {
    checks++;
    if (!holds) problems.push(`check ${checks}: ${problem}`);
  }
  /** A point near the start of an element, if a user can see the element there. */
  function pointOn(target) {
    const { left, top, width, height } = one(target).getBoundingClientRect();
    const point = { x: left + Math.min(width / 2, 20), y: top + height / 2 };
    return one(target).contains(document.elementFromPoint(point.x, point.y)) ? point : undefined;
  }
  function mouse(type, target, more) {
    if (!pointOn(target)) throw new Error(`${one(target).outerHTML.slice(0, 200)} is out of sight`);
    return send("Input.dispatchMouseEvent", { type, ...pointOn(target), ...more });
  }
  async function stroke(key, modifier) {
    const text = modifier === "ctrl" ? undefined : key === "Enter" ? "\r" : key.length === 1 ? key : undefined;
    const windowsVirtualKeyCode = KEY_CODES[key] ?? (/[a-z\d ]/i.test(key) ? key.toUpperCase().charCodeAt(0) : 0);
    const event = { key, windowsVirtualKeyCode, modifiers: MODIFIERS[modifier] };
    await send("Input.dispatchKeyEvent", { ...event, type: "keyDown", text });
    await send("Input.dispatchKeyEvent", { ...event, type: "keyUp" });
  }
  const press = (key, modifier) => stroke(key, modifier).then(settle);

  const helpers = {
    all,
    one,
    check,
    until,
    press,
    texts: (selector) => all(selector).map((found) => found.textContent),
    inSight: (target) => pointOn(target) !== undefined,
    focused: () => document.activeElement,
    same(found, wanted) {
      [found, wanted] = [JSON.stringify(found), JSON.stringify(wanted)];
      check(found === wanted, `${found} is not ${wanted}`);
    },
    holds(selector, text) {
      const found = one(selector).textContent;
      check(found.includes(text), `no "${text}" in ${selector}: ${found}`);
    },
    async click(target, modifier, clickCount = 1) {
      const event = { ...pointOn(target), button: "left", clickCount, modifiers: MODIFIERS[modifier] };
      await mouse("mousePressed", target, event);
      await send("Input.dispatchMouseEvent", { ...event, type: "mouseReleased" });
      await settle();
    },
    /** Replaces the text of the input that has the focus. */
    async type(text) {
      await stroke("a", "ctrl");
      for (const key of ["Backspace", ...text]) await stroke(key);
      await settle();
    },
    async wheel(target, deltaY, deltaX = 0) {
      const place = () => `${one(target).scrollTop} ${one(target).scrollLeft}`;
      const before = place();
      await mouse("mouseWheel", target, { deltaX, deltaY });
      await until(() => place() !== before);
    },
    /** Every line of a listing, drawn or not, as its Copy button gives them to the clipboard. */
    async linesOfPane(index) {
      const copied = new Promise((resolve) => (navigator.clipboard.writeText = async (text) => resolve(text)));
      await helpers.click(all(".pane-title button")[index]);
      return (await copied).split("\n").slice(0, -1);
    },
    /** The elements that Tab reaches in one round of the page. */
    async tabStops() {
      const stops = [];
      for (let presses = 0; presses < 60; presses++) {
        await press("Tab");
        if (stops.includes(document.activeElement)) return stops;
        if (document.activeElement !== document.body) stops.push(document.activeElement);
      }
      throw new Error("Tab does not come round");
    },
    async visit(fragment) {
      const arrived = new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
      await send("Page.navigate", { url: location.href.split("#")[0] + fragment });
      await arrived.then(settle);
    },
    /** The browser's Back button. */
    async back() {
      const arrived = new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
      if (!navigation.canGoBack) throw new Error("Back would leave the page");
      history.back();
      await arrived.then(settle);
    },
    async resize(width) {
      await send("Emulation.setDeviceMetricsOverride", { width, height: 720, deviceScaleFactor: 1, mobile: false });
      await until(() => innerWidth === width);
    },
  };

  async function run(test) {
    await new Promise((resolve) => addEventListener("load", resolve));
    await settle();
    await test(helpers).catch((error) => problems.push(error.stack));
    if (checks === 0) problems.push("the test checked nothing");
    problems.push(...performance.getEntriesByType("resource").map(({ name }) => `request: ${name}`));
    tellDriver(JSON.stringify({ problems: problems.join("\n") }));
  }
  return run;
})();
