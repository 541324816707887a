// Time charts.

const MAX_SEGMENTS = 150;

/** Bars for `{ name, ns, href, title }`. */
function barChart(bars) {
  const longest = Math.max(1, ...bars.map(({ ns }) => ns));
  return bars.map(({ name, ns, href, title = name }) =>
    el(
      href ? "a.item" : "div.item",
      { href, title },
      el("span.bar-name.clip", {}, name),
      el("span.grow", {}, el("span.bar", { style: `width: ${(100 * ns) / longest}%` })),
      el("span.bar-value.small.dim", {}, duration(ns)),
    ),
  );
}

/** A shader's steps in order, each as wide as its own time. Of very many, the quick ones merge. */
function timeline(shader, selected, link) {
  const timed = stepsOf(shader).filter((step) => step.ns > 0);
  const total = timed.reduce((sum, step) => sum + step.ns, 0);
  const slowest = new Set(timed.toSorted((a, b) => b.ns - a.ns).slice(0, MAX_SEGMENTS));
  const segments = [];
  for (const step of timed) {
    if (slowest.has(step) || step === selected) segments.push({ step, ns: step.ns });
    else if (segments.length > 0 && !segments.at(-1).step) segments.at(-1).ns += step.ns;
    else segments.push({ ns: step.ns });
  }
  return segments.map(({ step, ns }) => {
    const share = (100 * ns) / total;
    const title = `${step?.title ?? "quick passes"}: ${duration(ns)}, ${share.toFixed(1)}%`;
    const style = `flex: ${share.toFixed(4)} 1 0`;
    if (!step) return el("span", { title, style });
    const classes = [step.kind, step.outcome === "failed" ? "bad" : "", share < 5 ? "narrow" : ""];
    const attributes = { href: link(step), title, style, "aria-current": step === selected };
    return el(`a.${classes.join(".")}`, attributes, step.title);
  });
}
