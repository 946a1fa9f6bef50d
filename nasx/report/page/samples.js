// What the selected trial finds in a few validation images, beside the user's own model.

const missingSamples = new Set();  // They lie beside the page, and do not travel with it.
const percent = (share) => `${Math.round(100 * share)}%`;

function sampleBox([label, score, left, top, right, bottom], kind, isNamed) {
  const place = `left:${100 * left}%;top:${100 * top}%;width:${100 * (right - left)}%;height:${100 * (bottom - top)}%`;
  const text = kind === "missed" ? `missed ${data.classes[label]}` : `${data.classes[label]} ${score}`;
  return el("div", { class: kind, style: place, title: text }, isNamed && el("span", {}, text));
}

function samplePicture(t, src, image) {
  const { samples, false_alarms: alarms, misses, confidence } = t.details;
  const found = samples[image] || [], wrong = alarms[image] || [], missed = misses[image] || [];
  // In a crowd the names would hide the image. Hovering still gives them.
  const isNamed = found.length + missed.length <= 5;
  const picture = el("img", { src, alt: "A validation image" });
  picture.onerror = () => { missingSamples.add(src); show(); };
  const tally = `${found.length - wrong.length} right, ${wrong.length} false, ${missed.length} missed`;
  return el("figure", {},
    el("div", { class: "sample" }, picture,
      found.map((box, place) => sampleBox(box, wrong.includes(place) ? "false" : "right", isNamed)),
      missed.map((box) => sampleBox(box, "missed", isNamed))),
    el("figcaption", {}, (t.trial === view().yours ? "Yours" : `Trial ${t.trial}`) + (confidence === null ? "" : `: ${tally}`)));
}

function thresholdText(t) {
  const { confidence, precision, recall } = t.details, who = t.trial === view().yours ? "Yours" : `Trial ${t.trial}`;
  if (confidence === null) return `${who} has only its surest few boxes on record, so its mistakes do not show.`;
  return `${who}, at its threshold of ${confidence}, finds ${percent(recall)} of all objects, and ${percent(precision)} of its boxes are right.`;
}

function showSamples(t) {
  $("sample-section").hidden = !t?.details;
  if (!t?.details) return;
  const yours = trial(view().yours), shown = yours?.details && yours.trial !== t.trial ? [t, yours] : [t];
  const legend = missingSamples.size < data.samples.length
    ? "Green boxes are right, red ones are false alarms, and dashed ones were missed."
    : "The sample pictures are not part of this page. It shows them when its samples folder is beside it.";
  fill("sample-title", `What ${t.title} finds`);
  fill("sample-note", [...shown.map(thresholdText), legend].join(" "));
  fill("samples", data.samples.map((src, image) => !missingSamples.has(src)
    && el("div", { class: "compared" }, shown.map((each) => samplePicture(each, src, image)))));
  $("samples").className = shown.length > 1 ? "pair" : "singles";
  const bar = (ap, colour) => [el("span", { class: "bar", style: `width:${50 * ap}%;background:${colour}` }), three(ap)];
  const top = el("tr", {}, ["Class", ...shown.map((each) => (each.trial === yours?.trial ? "Yours" : `Trial ${each.trial}`))]
    .map((text) => el("th", {}, text)));
  fill("classes", top, t.details.ap_per_class.map((ap, label) => ap !== null && el("tr", {},
    el("td", {}, data.classes[label]),
    shown.map((each, place) => el("td", {}, bar(each.details.ap_per_class[label], place ? ORANGE : BLUE))))));
}
