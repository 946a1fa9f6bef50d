// The page's state is its four controls and the trial that was clicked.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const [BLUE, ORANGE, GREEN, GREY] = ["#0072b2", "#d55e00", "#007a59", "#8a8a8a"];
const BOX_COLOURS = ["#56b4e9", "#e69f00", "#f0e442", "#009e73", "#cc79a7", "#d55e00", "#fff", "#bbb"];
const AXES = {
  latency: { name: "latency", label: "Latency (ms)" },
  fps: { name: "FPS", label: "Frames a second, network only", cost: "latency", of: (ms) => 1000 / ms },
  params: { name: "parameters", label: "Parameters (millions)" },
  flops: { name: "FLOPs", label: "FLOPs (billions, 2 per MAC)" },
  size: { name: "file size", label: "ONNX file (MB)" },
  energy: { name: "energy", label: "Energy (mJ an image)" },
};
const STYLES = {
  other: { name: "Finished", shape: "small", colour: GREY, hollow: true },
  stopped: { name: "Stopped early, at its score then", shape: "cross", colour: GREY },
  front: { name: "Front", shape: "dot", colour: BLUE },
  tied: { name: "Front, but within noise of a cheaper point", shape: "dot", colour: BLUE, hollow: true },
  finalist: { name: "Finalist, trained in full", shape: "diamond", colour: GREEN },
  baseline: { name: "Baseline", shape: "square", colour: ORANGE },
  chosen: { name: "Recommended", shape: "ring", colour: "#1c1c1c" },
};
let clicked = null;
const missingSamples = new Set();  // They lie beside the page, and do not travel with it.

const view = () => data.views[$("device").value];
const trial = (number) => ({ ...data.trials[number], ...view().trials[number] });
const trials = () => Object.keys(data.trials).map(trial).filter((t) => !t.replaced);
const three = (value) => (value === null ? "" : value.toFixed(3));
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const named = (t) => (t.role === "baseline" ? t.title : capital(t.title));
const values = (t) => t.values.map(([name, value]) => `${name} ${value}`).join(", ");
const row = (tag, cells, attributes = {}) => el("tr", attributes, cells.map((cell) => el(tag, {}, cell)));
const bar = (share, colour) => el("span", { class: "bar", style: `width:${55 * share}%;background:${colour}` });
const limitMs = () => ($("budget").value === "" ? null : $("budget").value - $("overhead").value);

function summary(t) {
  const score = t.score === null ? [] : [`${data.metric} ${three(t.score)}`];
  const speed = t.latency ? [`${rounded(t.latency)} ms`, `${rounded(1000 / t.latency)} FPS network only`] : [];
  const flags = t.flags.length ? [`timing flagged as ${t.flags.join(" and ")}`] : [];
  return [...score, ...speed, `input ${t.input_size}`, ...flags].join(", ");
}

function advice() {
  const limit = limitMs(), choices = view().choices.map(trial);
  if (!choices.length && view().nothing_learnt) return { reason: view().nothing_learnt };
  if (!choices.length) {
    const last = trials().findLast((t) => t.reason);
    return { reason: "No trial is both trained and timed yet." + (last ? ` The last to end: ${last.reason}` : "") };
  }
  if (limit === null) return view().advice || { reason: "This device reports no such cost." };
  const best = choices.findLast((t) => t.latency <= limit);
  if (!best) {
    const fastest = `The fastest is ${choices[0].title}, at ${rounded(choices[0].latency)} ms.`;
    return { reason: `No trained model is within ${rounded(Math.max(limit, 0))} ms. ${fastest}` };
  }
  const pick = view().picks[best.trial], has = `has the best ${data.metric} within ${rounded(limit)} ms.`;
  return { trial: pick, reason: pick === best.trial ? `It ${has}`
    : `It is the cheapest that the validation set cannot tell from ${best.title}, which ${has}` };
}

function showAdvice(chosen, reason) {
  const title = !chosen ? "Nothing to recommend" : chosen.given ? `Keep yours: ${chosen.title}` : `Ship ${chosen.title}`;
  fill("advice", el("h2", {}, title), chosen && el("p", {}, el("b", {}, summary(chosen))), el("p", {}, reason),
    chosen?.commands.length && el("pre", {}, chosen.commands.join("\n")));
}

function showFront(chosen) {
  const axis = AXES[$("axis").value], cost = axis.cost || $("axis").value, of = axis.of || Number;
  const front = view().fronts[cost], finalists = view().fronts[`finalists ${cost}`];
  const ties = { ...view().ties[cost], ...view().ties[`finalists ${cost}`] };
  const kind = (t) => (t.state === "stopped" ? "stopped" : t.role !== "search" ? t.role
    : t.trial in ties ? "tied" : front.includes(t.trial) ? "front" : "other");
  const point = (t, style = STYLES[kind(t)]) => {
    const main = !["other", "stopped"].includes(kind(t)) && style !== STYLES.chosen;
    const spread = main && cost === "latency" && t.spread;
    return {
      x: of(t[cost]), y: t.score, style, trial: style === STYLES.chosen ? undefined : t.trial,
      ys: main && t.interval, xs: spread && [-0.5, 0.5].map((side) => of(t.latency * (1 + side * Math.min(spread, 1)))),
      label: main && (t.role === "baseline" ? t.title.slice(-24) : String(t.trial)),
    };
  };
  const order = Object.values(STYLES);
  const points = trials().filter((t) => t[cost] && t.score !== null).map((t) => point(t))
    .concat(chosen?.[cost] ? [point(chosen, STYLES.chosen)] : [])
    .sort((a, b) => order.indexOf(a.style) - order.indexOf(b.style));
  const lines = [[front, BLUE], [finalists, GREEN]].map(([numbers, colour]) =>
    ({ points: numbers.map((n) => point(trial(n))), colour, step: true }));
  const width = $("chart").clientWidth, mark = cost === "latency" && limitMs() > 0 ? of(limitMs()) : NaN;
  fill("chart", chart(width, Math.min(Math.max(width * 0.62, 320), 470),
    { points, lines, x: axis.label, y: `Validation ${data.metric}`, logX: true, mark }));
  fill("legend", order.filter((style) => points.some((p) => p.style === style)).map((style) =>
    el("span", {}, el("svg", { width: 26, height: 26 }, marker(style, 13, 13)), style.name)));

  const listed = [...front, ...finalists].map(trial)
    .concat(trials().filter((t) => t.role === "baseline" && t.state === "complete"));
  const tested = listed.some((t) => t.test_score !== null) ? (cell) => [cell] : () => [];
  const heading = ["Trial", data.metric, "Latency (ms)", `${data.metric}, 95% interval`, ...tested("On test"), "Input", "Epochs", "Model"];
  fill("table", listed.length && row("th", heading), listed.map((t) => row("td", [
    t.trial,
    three(t.score) + (t.trial in ties ? ` ≈ trial ${ties[t.trial]}` : ""),
    rounded(t.latency) + (t.spread === null ? "" : ` ± ${rounded(Number((t.latency * t.spread / 2).toPrecision(1)))}`),
    t.interval?.map(three).join(" to "),
    ...tested(three(t.test_score)),
    t.input_size,
    t.epochs === null ? "" : String(t.epochs),
    t.role === "search" ? values(t) : `${capital(t.role)}: ${t.title}`,
  ], { "data-trial": t.trial, class: t.trial === chosen?.trial ? "chosen" : "" })));
}

function showTrial(t) {
  if (!t) return fill("trial");
  const curve = (pairs, y, colour) => {
    const points = pairs.map(([x, y]) => ({ x, y, style: { shape: "small", colour } }));
    const shown = { points: points.length > 30 ? [] : points, lines: [{ points, colour }], x: "Epoch", y, wholeX: true };
    return points.length && chart(Math.min($("trial").clientWidth, 420), 140, shown);
  };
  fill("trial", el("h3", {}, `${named(t)}: ${t.state.replace("_", " ")}`), el("p", {}, summary(t)),
    t.reason && el("p", {}, capital(t.reason)), el("p", { class: "quiet" }, values(t)),
    curve(t.losses.map((loss, i) => [i + 1, loss]), "Training loss", ORANGE),
    curve(t.scores, data.metric, BLUE),
    t.training && el("p", {}, t.training),
    t.weights && el("p", {}, `Its weights come ${t.weights}.`),
    t.spec && el("details", {}, el("summary", {}, "Its spec"), el("pre", {}, t.spec)),
    t.commands.length && el("pre", {}, t.commands.join("\n")));
}

function showSamples(t) {
  $("sample-section").hidden = !t?.details;
  if (!t?.details) return;
  fill("sample-title", `What ${t.title} finds`);
  fill("sample-note", missingSamples.size < data.samples.length
    ? "Its surest detections on validation images, as many as each image has objects."
    : "The sample pictures are not part of this page. It shows them when its samples folder is beside it.");
  const picture = (src) => Object.assign(el("img", { src, alt: "A validation image" }), {
    onerror: () => { missingSamples.add(src); show(); },
  });
  fill("samples", data.samples.map((src, i) => !missingSamples.has(src) && el("div", { class: "sample" },
    picture(src),
    (t.details.samples[i] || []).toReversed().map(([label, score, left, top, right, bottom], i, all) => {
      const colour = BOX_COLOURS[label % BOX_COLOURS.length];
      const place = `left:${100 * left}%;top:${100 * top}%;width:${100 * (right - left)}%;height:${100 * (bottom - top)}%`;
      // In a crowd only each class's surest box is named, or the names would hide the image.
      const name = all.length <= 4 || all.findLastIndex((box) => box[0] === label) === i;
      return el("div", { style: `${place};border-color:${colour}`, title: `${data.classes[label]} ${score}` },
        name && el("span", { style: `background:${colour};z-index:1` }, `${data.classes[label]} ${score}`));
    }))));
  fill("classes", t.details.ap_per_class.map((ap, label) =>
    ap !== null && row("td", [data.classes[label], [bar(ap, BLUE), three(ap)]])));
}

function showEffects() {
  const effects = view().effects, largest = (of) => Math.max(...effects.map((e) => Math.abs(of(e))), 1e-9);
  const [score, latency] = [largest((e) => e.score), largest((e) => Math.log(e.latency))];
  fill("effects", effects.length && row("th", ["Change", `Effect on ${data.metric}`, "On latency"]),
    effects.map((e) => row("td", [
      `${e.axis}: ${e.before} → ${e.after}`,
      [bar(Math.abs(e.score) / score, e.score > 0 ? BLUE : ORANGE), (e.score > 0 ? "+" : "") + three(e.score)],
      [bar(Math.abs(Math.log(e.latency)) / latency, e.latency < 1 ? BLUE : ORANGE), `×${e.latency.toFixed(2)}`],
    ])));
  const points = trials().filter((t) => t.flops && t.latency)
    .map((t) => ({ x: t.flops * 500, y: t.latency, style: { shape: "small", colour: BLUE }, trial: t.trial }));
  fill("macs", chart($("macs").clientWidth, 260,
    { points, x: "MACs (millions)", y: "Measured latency (ms)", logX: true, logY: true }));
  const steps = data.growth.map(([x, y]) => ({ x, y }));
  fill("growth", chart($("growth").clientWidth, 260,
    { lines: [{ points: steps, colour: BLUE, step: true }], x: "Search time (minutes)", y: "Hypervolume (share of the final)" }));
  if ($("verdicts")) fill("verdicts", view().verdicts.map((text) => el("li", {}, text)));
}

// The slider runs over the front's latencies, on a log scale. Its far end means no budget.
function sliderRange() {
  const latencies = view().choices.map((n) => trial(n).latency + Number($("overhead").value));
  return latencies.length ? [latencies[0] * 0.9, latencies.at(-1) * 1.2] : [1, 100];
}

function show() {
  const { trial: number, reason } = advice(), chosen = number === undefined ? null : trial(number);
  const [low, high] = sliderRange();
  $("slider").value = limitMs() === null ? 1000 : Math.min(1000 * Math.log($("budget").value / low) / Math.log(high / low), 999) || 0;
  for (const option of $("axis").options) option.disabled = option.value === "energy" && !view().fronts.energy.length;
  showAdvice(chosen, reason);
  showFront(chosen);
  showTrial(clicked === null ? chosen : trial(clicked));
  showSamples(chosen);
  showEffects();
}

const trialAt = (event) => event.target.closest?.("[data-trial]")?.getAttribute("data-trial");
function choose(event) {
  if (!trialAt(event) || (event.key && event.key !== "Enter")) return;
  clicked = trialAt(event);
  showTrial(trial(clicked));
  $("trial").scrollIntoView({ block: "nearest" });
}

fill("axis", Object.entries(AXES).map(([value, axis]) => el("option", { value }, axis.name)));
fill("device", data.views.map((one, value) => el("option", { value }, one.device)));
$("devices").hidden = data.views.length < 2;
$("axis").value = data.x;
$("budget").value = data.budget_ms ?? "";
$("overhead").value = data.overhead_ms || "";
for (const id of ["axis", "device", "budget", "overhead"]) $(id).addEventListener("input", show);
$("slider").addEventListener("input", () => {
  const [low, high] = sliderRange(), share = $("slider").value / 1000;
  $("budget").value = share < 1 ? rounded(low * (high / low) ** share) : "";
  show();
});
document.addEventListener("click", choose);
document.addEventListener("keydown", choose);
document.addEventListener("mousemove", (event) => {
  const number = event.target.closest?.("svg") && trialAt(event), tip = $("tip");
  tip.hidden = !number;
  if (!number) return;
  tip.textContent = [named(trial(number)), summary(trial(number)), values(trial(number))].join("\n");
  tip.style.left = `${Math.max(Math.min(event.clientX + 14, innerWidth - 290), 0)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight)}px`;
});
addEventListener("resize", show);
show();
