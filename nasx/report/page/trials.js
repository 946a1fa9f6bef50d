// Trials as table rows, as a chart, and one at a time in the panel.

const data = JSON.parse($("data").textContent);
const [BLUE, ORANGE, GREEN, GREY, INK] = ["#0072b2", "#d55e00", "#007a59", "#8a8a8a", "#1c1c1c"];
const AXES = {
  latency: { name: "latency", label: "Latency (ms)", unit: "ms" },
  fps: { name: "FPS", label: "Frames a second, network only", unit: "FPS", cost: "latency", of: (ms) => 1000 / ms },
  params: { name: "parameters", label: "Parameters (millions)", unit: "M params" },
  flops: { name: "FLOPs", label: "FLOPs (billions, 2 per MAC)", unit: "GFLOPs" },
  size: { name: "file size", label: "ONNX file (MB)", unit: "MB" },
  energy: { name: "energy", label: "Energy (mJ an inference)", unit: "mJ" },
};
const STYLES = {
  other: { name: "Other trials", shape: "small", colour: GREY, hollow: true },
  stopped: { name: "Stopped early, at its score then", shape: "cross", colour: GREY },
  front: { name: "Front", shape: "dot", colour: BLUE },
  tied: { name: "Front, within noise of a cheaper one", shape: "dot", colour: BLUE, hollow: true },
  baseline: { name: "Baseline", shape: "square", colour: ORANGE },
  chosen: { name: "Recommended", shape: "ring", colour: INK },
  open: { name: "Open in the panel", shape: "frame", colour: GREEN },
};

const view = () => data.views[$("device").value];
const trial = (number) => (number === null ? null : { ...data.trials[number], ...view().trials[number] });
const trials = () => Object.keys(data.trials).map(trial).filter((t) => !t.replaced);
const three = (value) => (value === null ? "" : value.toFixed(3));
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const heading = (t) => (t.role === "baseline" ? t.title : capital(t.title));
const shortName = (t) => (t.trial === view().yours ? `Yours: ${t.name}` : t.role === "baseline" ? `Baseline: ${t.name}` : t.name);
const costKey = (axis) => AXES[axis].cost || axis;
const isPredicted = (axis) => view().prediction && costKey(axis) === "latency";
const unit = (axis) => (isPredicted(axis) ? `${AXES[axis].unit} (predicted)` : AXES[axis].unit);

function costText(t, axis) {
  if (!t[costKey(axis)]) return "";
  return axis === "latency" ? t.ms : rounded((AXES[axis].of || Number)(t[costKey(axis)]));
}

const costWithUnit = (t, axis) => costText(t, axis) && `${costText(t, axis)} ${unit(axis)}`;

function summary(t) {
  const costs = [...new Set([$("axis").value, "latency"])].map((axis) => costWithUnit(t, axis));
  return [t.score !== null && `${data.metric} ${three(t.score)}`, ...costs].filter(Boolean).join(", ");
}

function commandBox(commands) {
  const text = el("pre", {}, commands.join("\n")), button = el("button", { type: "button" }, "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      // Where the browser forbids that, the text is at least ready for the keyboard.
      getSelection().selectAllChildren(text);
    }
  };
  return el("div", { class: "commands" }, text, button);
}

// A column is [heading, cell, class]. Those of the class "wide" are left out on a phone.
function tableRows(listed, { ties = {}, chosen = null, open = null, axis = $("axis").value } = {}) {
  const has = (key) => listed.some((t) => t[key] !== null);
  const costs = [...new Set([axis, "latency", "params", "flops", "size"])];
  const columns = [
    ["Trial", (t) => el("button", { type: "button", "aria-label": `Show trial ${t.trial}` }, t.trial)],
    ["Model", (t) => shortName(t) + (t.state === "complete" ? "" : ` (${t.state.replace("_", " ")})`), "name"],
    [data.metric, (t) => (t.trial in ties ? "≈" : "") + three(t.score)],
    has("int8_score") && ["In INT8", (t) => three(t.int8_score)],
    has("test_score") && ["On test", (t) => three(t.test_score), "wide"],
    ...costs.map((x, place) => [unit(x), (t) => costText(t, x), place ? "wide" : ""]),
    ["Training", (t) => t.effort, "wide"],
  ].filter(Boolean);
  const marks = (t) => [t.trial === chosen?.trial && "chosen", t.trial === open?.trial && "open"];
  const row = (t) => el("tr", { "data-trial": t.trial, class: marks(t).filter(Boolean).join(" ") },
    columns.map(([, cell, kind]) => el("td", { class: kind || "" }, cell(t))));
  const top = el("tr", {}, columns.map(([name, , kind]) => el("th", { class: kind || "" }, name)));
  return listed.length ? [top, ...listed.map(row)] : [];
}

function showFront(chosen, open, limit) {
  const axis = AXES[$("axis").value], cost = costKey($("axis").value), of = axis.of || Number;
  const front = view().fronts[cost], ties = view().ties[cost];
  const kind = (t) => (t.state === "stopped" ? "stopped" : t.role === "baseline" ? t.role
    : t.trial in ties ? "tied" : front.includes(t.trial) ? "front" : "other");
  const isMain = (t) => t.state === "complete" && kind(t) !== "other";
  const point = (t, style = STYLES[kind(t)]) => {
    const isMark = [STYLES.chosen, STYLES.open].includes(style), main = isMain(t) && !isMark;
    return {
      x: of(t[cost]), y: t.score, style, trial: isMark ? undefined : t.trial,
      ys: main && t.interval,
      label: main && (t.trial === view().yours ? "yours" : t.role === "baseline" ? t.name.slice(-24) : String(t.trial)),
    };
  };
  const order = Object.values(STYLES);
  const points = trials().filter((t) => t[cost] && t.score !== null).map((t) => point(t))
    .concat(chosen?.[cost] ? [point(chosen, STYLES.chosen)] : [])
    .concat(open?.[cost] && open.score !== null ? [point(open, STYLES.open)] : [])
    .sort((a, b) => order.indexOf(a.style) - order.indexOf(b.style));
  const lines = [{ points: front.map((n) => point(trial(n))), colour: BLUE, step: true }];
  const width = $("chart").clientWidth, mark = cost === "latency" && limit > 0 ? of(limit) : NaN;
  const label = isPredicted(cost) ? `Predicted ${axis.label.toLowerCase()}` : axis.label;
  fill("chart", chart(width, Math.min(Math.max(width * 0.62, 320), 470),
    { points, lines, x: label, y: `Validation ${data.metric}`, logX: true, mark }));
  fill("legend", order.filter((style) => points.some((p) => p.style === style)).map((style) =>
    el("span", {}, el("svg", { width: 26, height: 26 }, marker(style, 13, 13)), style.name)));

  const listed = trials().filter((t) => isMain(t) || t.trial === chosen?.trial).sort((a, b) => a[cost] - b[cost]);
  const others = trials().filter((t) => !listed.some((each) => each.trial === t.trial));
  fill("table", tableRows(listed, { ties, chosen, open }));
  $("rest").hidden = !others.length;
  $("rest").firstChild.textContent = others.length === 1 ? "1 other trial" : `${others.length} other trials`;
  fill("others", $("rest").open && tableRows(others, { open }));
}

function showTrial(t) {
  if (!t) return fill("trial");
  const curve = (pairs, y, colour) => {
    const points = pairs.map(([x, y]) => ({ x, y, style: { shape: "small", colour } }));
    const shown = { points: points.length > 30 ? [] : points, lines: [{ points, colour }], x: "Epoch", y, wholeX: true };
    return points.length > 1 && chart(Math.min($("trial").clientWidth, 420), 130, shown);
  };
  const what = t.given ? "A finished model of yours, scored and timed as you gave it. The search did not train it."
    : t.role === "baseline" && "A baseline, trained as long as a new candidate of the search.";
  const facts = [
    [data.metric, t.score !== null && three(t.score) + (t.interval ? ` (${t.interval.map(three).join(" to ")})` : "")],
    ["on test", three(t.test_score)],
    ["in INT8", three(t.int8_score)],
    ...Object.keys(AXES).map((axis) => [AXES[axis].name, costWithUnit(t, axis)]),
    ["timing flags", t.flags.join(", ")],
    ["input", t.input_size],
  ];
  const list = (pairs) => el("dl", {}, pairs.filter(([, value]) => value)
    .flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
  const unfolded = $("trial").querySelector("details")?.open ? { open: "" } : {};
  fill("trial", el("h3", {}, heading(t) + (t.state === "complete" ? "" : `: ${t.state.replace("_", " ")}`)),
    [what, t.reason && capital(t.reason), t.training].map((text) => text && el("p", {}, text)), list(facts),
    t.commands.length && commandBox(t.commands),
    t.weights && el("p", { class: "quiet" }, `Its weights come ${t.weights}.`),
    t.spec && el("details", unfolded, el("summary", {}, "Its settings and its training"), list(t.values),
      curve(t.losses.map((loss, i) => [i + 1, loss]), "Training loss", ORANGE),
      curve(t.scores, data.metric, BLUE), el("pre", {}, t.spec)));
}

function showOperations() {
  const points = trials().filter((t) => t.flops && t.latency)
    .map((t) => ({ x: t.flops, y: t.latency, style: { shape: "small", colour: BLUE }, trial: t.trial }));
  fill("macs", chart($("macs").clientWidth, 260,
    { points, x: AXES.flops.label, y: `${view().prediction ? "Predicted" : "Measured"} latency (ms)`, logX: true, logY: true }));
}
