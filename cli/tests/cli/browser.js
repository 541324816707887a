// Runs before a page's own scripts, to see their errors, and gives a test its helpers.
window.browserTest = (() => {
  const problems = [];
  addEventListener("error", (event) => problems.push(`script error: ${event.message}`));
  addEventListener("unhandledrejection", (event) => problems.push(`rejected: ${event.reason}`));
  addEventListener("securitypolicyviolation", (event) => problems.push(`request: ${event.blockedURI}`));

  let checks = 0;
  const settle = () => new Promise((resolve) => setTimeout(resolve, 50));
  const all = (selector) => [...document.querySelectorAll(selector)].filter((found) => found.checkVisibility());
  function one(selector) {
    if (all(selector).length === 0) throw new Error(`nothing visible matches ${selector}`);
    return all(selector)[0];
  }
  function check(holds, problem) {
    checks++;
    if (!holds) problems.push(`check ${checks}: ${problem}`);
  }
  const helpers = {
    all,
    one,
    check,
    texts: (selector) => all(selector).map((found) => found.textContent),
    same(found, wanted) {
      [found, wanted] = [JSON.stringify(found), JSON.stringify(wanted)];
      check(found === wanted, `${found} is not ${wanted}`);
    },
    holds(selector, text) {
      const found = one(selector).textContent;
      check(found.includes(text), `no "${text}" in ${selector}: ${found}`);
    },
    async click(selector) {
      one(selector).click();
      await settle();
    },
    async press(key) {
      document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
      await settle();
    },
    /** Replaces the text of the input that has the focus. */
    async type(text) {
      document.activeElement.value = text;
      document.activeElement.dispatchEvent(new Event("input"));
      await settle();
    },
    async scrollTo(selector, top) {
      one(selector).scrollTop = top;
      // The real event waits for a frame, which may never be drawn here.
      one(selector).dispatchEvent(new Event("scroll"));
      await settle();
    },
    async visit(fragment) {
      location.hash = fragment;
      await settle();
    },
  };

  return async (test) => {
    await settle();
    await test(helpers).catch((error) => problems.push(error.stack));
    if (checks === 0) problems.push("the test checked nothing");
    problems.push(...performance.getEntriesByType("resource").map(({ name }) => `request: ${name}`));
    const verdict = Object.assign(document.createElement("pre"), { id: "verdict" });
    verdict.textContent = problems.join("\n") || "passed";
    document.body.replaceChildren(verdict);
  };
})();
