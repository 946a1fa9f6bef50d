// The page's state is its controls and the trial that was selected. Every verdict comes from Python.

const CONTROLS = ["device", "axis", "budget", "overhead"];
const NEAR_PX = 10;  // Points this close together take turns under a click.
let selected = null, recommended = null, named = null;  // `named` is the tooltip's trial.

// The field shows the search's own budget rounded, and stands for the exact one until it is edited.
const ownBudget = () => (view().budget_ms ? String(Number(view().budget_ms.toFixed(2))) : "");
const budgetMs = () => ($("budget").value === ownBudget() ? view().budget_ms : Number($("budget").value));
const limitMs = () => ($("budget").value === "" ? null : budgetMs() - $("overhead").value + 1e-9);
const stepWithin = (limit) => view().steps.findLastIndex(([ms]) => ms <= limit);

function currentVerdict() {
  if (!$("budget").validity.valid || !$("overhead").validity.valid) {
    const lines = ["The budget and your pipeline's share must be numbers of 0 or more."];
    return { headline: "Check the budget", trial: null, lines, commands: [] };
  }
  if (limitMs() === null || !view().steps.length) return view().unlimited;
  return view().steps[stepWithin(limitMs())]?.[2] || view().too_tight;
}

function showAdvice(verdict) {
  const pair = [...new Set([verdict.trial, view().yours])].filter((number) => number !== null).map(trial);
  fill("advice", el("h2", {}, verdict.headline),
    verdict.warning && el("p", { class: "warning" }, verdict.warning),
    pair.length > 1 && el("table", { class: "trials" }, tableRows(pair, { axis: "latency" })),
    el("p", {}, verdict.lines.join(" ")),
    verdict.commands.length && commandBox(verdict.commands));
}

function showSelected() {
  showFront(trial(recommended), trial(selected), limitMs());
  showTrial(trial(selected ?? recommended));
  showSamples(trial(selected ?? recommended));
}

function show() {
  const verdict = currentVerdict(), steps = view().steps;
  recommended = verdict.trial;
  for (const option of $("axis").options) option.disabled = option.value === "energy" && !view().fronts.energy.length;
  // The slider has a stop for each model that can be chosen. Its far end means no budget.
  $("slider").max = steps.length;
  if (document.activeElement !== $("slider")) {
    $("slider").value = limitMs() === null ? steps.length : Math.max(stepWithin(limitMs()), 0);
  }
  $("prediction").textContent = view().prediction;
  $("prediction").hidden = !view().prediction;
  showAdvice(verdict);
  showSelected();
  showOperations();
  fill("mattered", view().mattered);
  if ($("verdicts")) fill("verdicts", view().verdicts.map((text) => el("li", {}, text)));
}

function changed(event) {
  const isSameQuestion = event.target === $("axis");
  if (!isSameQuestion) selected = null;
  history.replaceState(CONTROLS.map((id) => $(id).value), "");
  show();
}

function trialsUnder(event) {
  const svg = event.target.closest("svg"), row = event.target.closest("tr[data-trial]");
  if (!svg) return row ? [Number(row.dataset.trial)] : [];
  const { left, top } = svg.getBoundingClientRect();
  const distance = ({ dataset }) => Math.hypot(left + Number(dataset.x) - event.clientX, top + Number(dataset.y) - event.clientY);
  return [...svg.querySelectorAll("[data-trial]")].filter((point) => distance(point) <= NEAR_PX)
    .sort((a, b) => distance(a) - distance(b)).map((point) => Number(point.dataset.trial));
}

const nextOf = (numbers) => numbers[(numbers.indexOf(selected) + 1) % numbers.length];

function select(event) {
  const numbers = trialsUnder(event);
  if (!numbers.length) return;
  // A click's position is rounded, so it may be nearer to another point than the pointer was.
  selected = !$("tip").hidden && numbers.includes(named) ? named : nextOf(numbers);
  showSelected();
  $("tip").hidden = true;
  // A key gives no click count. Its focus must go where the page does.
  if (!event.detail) $("trial").focus({ preventScroll: true });
  $("trial").scrollIntoView({ block: "nearest" });
}

function showTip(event) {
  const isOnChart = event.pointerType === "mouse" && event.target.closest("svg"), tip = $("tip");
  const numbers = isOnChart ? trialsUnder(event) : [];
  tip.hidden = !numbers.length;
  if (tip.hidden) return;
  named = nextOf(numbers);
  const first = trial(named);
  const more = numbers.length > 1 && `${numbers.length - 1} more here; click again for the next`;
  tip.textContent = [heading(first), summary(first), more].filter(Boolean).join("\n");
  tip.style.left = `${Math.max(Math.min(event.clientX + 14, innerWidth - 290), 0)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight)}px`;
}

fill("axis", Object.entries(AXES).map(([value, axis]) => el("option", { value }, axis.name)));
fill("device", data.views.map((one, value) => el("option", { value }, one.device)));
fill("next", $("next").dataset.command && commandBox([$("next").dataset.command]));
$("devices").hidden = data.views.length < 2;
// After the browser's Back, the controls and all that they drive are restored together.
(history.state || ["0", data.x, ownBudget(), data.overhead_ms || ""])
  .forEach((value, place) => { $(CONTROLS[place]).value = value; });
for (const id of CONTROLS) $(id).addEventListener("input", changed);
$("slider").addEventListener("input", (event) => {
  const step = view().steps[$("slider").value];
  $("budget").value = step ? Number((Number(step[1]) + Number($("overhead").value)).toFixed(6)) : "";
  changed(event);
});
$("rest").addEventListener("toggle", showSelected);
document.addEventListener("click", select);
document.addEventListener("pointermove", showTip);
addEventListener("scroll", () => { $("tip").hidden = true; });
addEventListener("resize", show);
show();
