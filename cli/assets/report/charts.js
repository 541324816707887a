// Charts of time, and of the changes in a metric.

const MAX_SEGMENTS = 150;

/** Bars for `{ name, ns, href, title }`. */
function barChart(bars) {
  const longest = Math.max(1, ...bars.map(({ ns }) => ns));
  return bars.map(({ name, ns, href, title = name }) =>
    el(
      href ? "a.item" : "div.item",
      { href, title },
      squeezed("span.bar-name", name),
      el("span.grow", {}, el("span.bar", { style: `width: ${(100 * ns) / longest}%` })),
      el("span.bar-value.small.dim", {}, duration(ns)),
    ),
  );
}

/** A shader's steps in order, each as wide as its own time. Of very many, the quick ones merge. */
function timeline({ stops }, selected, link) {
  const timed = stops.filter((step) => step.ns > 0);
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

const signedPercent = (percent) => `${percent > 0 ? "+" : "−"}${Math.abs(percent).toFixed(2)}%`;

/** A bar for each shader that moved, as tall as its relative change: up if hurt, down if helped. */
function changeChart({ affected, bars }, shaderOf) {
  const reach = (isHurt) => {
    const sizes = bars.filter((bar) => bar.is_hurt === isHurt).map(({ percent }) => Math.abs(percent ?? 0));
    // A change from zero has no relative size, and is drawn as tall as the tallest.
    return sizes.length === 0 ? 0 : Math.max(...sizes) || 100;
  };
  const [up, down] = [reach(true), reach(false)];
  const share = (size) => `${(100 * size) / (up + down)}%`;
  const caption = el("p.dim.small.clip");
  const rest = () => fill(caption, bars.length < affected ?
    `${number(bars.length)} of the ${counted(affected, "affected shader")}, evenly picked` : "One bar for each affected shader");
  const columns = bars.map(({ name, hash, values: [a, b], percent, is_hurt: isHurt }) => {
    const size = Math.abs(percent ?? (isHurt ? up : down));
    const title = `${name}: ${number(a)} to ${number(b)}${percent === null ? "" : ` (${signedPercent(percent)})`}`;
    const style = `height: ${share(size)}; ${isHurt ? `bottom: ${share(down)}` : `top: ${share(up)}`}`;
    const shader = shaderOf(hash, name);
    const attributes = { href: shader && linkTo(shader), title, tabindex: -1, onmouseenter: () => fill(caption, title) };
    return el("a", attributes, el(`span.${isHurt ? "bad" : "good"}`, { style }));
  });
  const end = (size, words) => el("span", {}, size > 0 ? `${size.toFixed(1)}% ${words}` : "0");
  rest();
  return el(
    "div.change-chart",
    { onmouseleave: rest },
    el("div.axis.dim.small", {}, end(up, "worse"), end(down, "better")),
    el("div.columns", { style: `--zero: ${share(up)}` }, columns),
    caption,
  );
}
