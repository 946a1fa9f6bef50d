"use strict";
// Elements and charts. Text only ever enters the page as text nodes.

const SVG_TAGS = new Set(["svg", "g", "path", "text", "circle"]);
const SHAPES = {
  dot: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
  small: "M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
  cross: "M-4-4L4 4M-4 4L4-4",
  square: "M-5-5H5V5H-5Z",
  frame: "M-9-9H9V9H-9Z",
  ring: "M-11 0a11 11 0 1 0 22 0a11 11 0 1 0-22 0",
};

function el(tag, attributes, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

function fill(id, ...children) {
  $(id).replaceChildren(...children.flat().filter(Boolean));
}

const $ = (id) => document.getElementById(id);
const rounded = (value) => String(Number(value.toPrecision(3)));

function marker({ shape, colour, hollow }, x, y) {
  return el("path", {
    d: SHAPES[shape], transform: `translate(${x} ${y})`, stroke: colour, "stroke-width": 1.6,
    fill: ["ring", "frame"].includes(shape) ? "none" : hollow ? "white" : colour,
  });
}

function ticks(low, high, log, most) {
  if (log && high / low > 4) {
    const first = Math.floor(Math.log10(low));
    const decades = Array.from({ length: Math.ceil(Math.log10(high)) - first + 1 }, (_, i) => first + i);
    const found = [[1, 2, 5], [1, 3], [1]].map((steps) =>
      decades.flatMap((d) => steps.map((s) => s * 10 ** d)).filter((v) => v >= low && v <= high));
    return found.find((values) => values.length <= most) || found[2];
  }
  const unit = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 5, 10].map((s) => s * unit).find((s) => (high - low) / s <= most);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function scale(values, log, start, end) {
  const [to, from] = log ? [Math.log, Math.exp] : [Number, Number];
  let low = to(Math.min(...values)), high = to(Math.max(...values));
  const margin = (high - low) * 0.07 || 0.1;
  low = log || low - margin > 0 ? low - margin : -margin / 4;
  high += margin;
  const place = (value) => start + ((to(value) - low) / (high - low)) * (end - start);
  return Object.assign(place, { low: from(low), high: from(high) });
}

// A point is {x, y, style} and may have xs and ys (the ends of its bars), label and trial.
// A line is {points, colour} and may have step. `mark` is an upright line for the budget.
function chart(width, height, { points = [], lines = [], x, y, logX, logY, mark, wholeX }) {
  const all = [...points, ...lines.flatMap((line) => line.points)];
  if (!all.length) return el("p", { class: "quiet" }, "There is nothing to draw yet.");
  const box = { left: 58, right: width - 12, top: 12, bottom: height - 42 };
  const across = scale([...all.map((p) => p.x), ...(mark > 0 ? [mark] : [])], logX, box.left, box.right);
  const up = scale(all.flatMap((p) => p.ys || [p.y]), logY, box.bottom, box.top);
  const svg = el("svg", { width, height, role: "img", "aria-label": `${y} against ${x}` });
  const stroke = (d, colour, more) => svg.append(el("path", { d, stroke: colour, fill: "none", ...more }));
  const write = (text, x, y, more) =>
    svg.appendChild(el("text", { x, y, "text-anchor": "middle", ...more }, text));

  for (const value of ticks(across.low, across.high, logX, Math.max((width - 70) / 55, 3))) {
    if (wholeX && !Number.isInteger(value)) continue;
    stroke(`M${across(value)} ${box.top}V${box.bottom}`, "#ececec");
    write(rounded(value), across(value), box.bottom + 16);
  }
  for (const value of ticks(up.low, up.high, logY, Math.max(height / 50, 3))) {
    stroke(`M${box.left} ${up(value)}H${box.right}`, "#ececec");
    write(rounded(value), box.left - 6, up(value) + 4, { "text-anchor": "end" });
  }
  stroke(`M${box.left} ${box.top}V${box.bottom}H${box.right}`, "#888");
  write(x, (box.left + box.right) / 2, height - 6);
  write(y, -(box.top + box.bottom) / 2, 12, { transform: "rotate(-90)" });
  if (mark > across.low && mark < across.high) {
    stroke(`M${across(mark)} ${box.top}V${box.bottom}`, "#1c1c1c", { "stroke-dasharray": "4 4" });
    write("budget", across(mark) - 4, box.bottom - 6, { "text-anchor": "end" });
  }
  for (const { points, colour, step } of lines.filter((line) => line.points.length)) {
    const moves = points.map((p, i) =>
      !i ? `M${across(p.x)} ${up(p.y)}` : step ? `H${across(p.x)}V${up(p.y)}` : `L${across(p.x)} ${up(p.y)}`);
    stroke(moves.join(""), colour, { "stroke-width": 1.8 });
  }
  for (const p of points) {
    const faint = { opacity: 0.45 };
    if (p.ys) stroke(`M${across(p.x)} ${up(p.ys[0])}V${up(p.ys[1])}`, p.style.colour, faint);
    if (p.xs) stroke(`M${across(p.xs[0])} ${up(p.y)}H${across(p.xs[1])}`, p.style.colour, faint);
  }
  const taken = points.map((p) => [across(p.x), up(p.y), ...Array(2).fill(p.style.shape === "ring" ? 11 : 6)]);
  for (const p of points) {
    const [x, y] = [across(p.x), up(p.y)];
    const shape = marker(p.style, x, y);
    svg.append(p.trial === undefined ? shape : el(
      "g", { "data-trial": p.trial, "data-x": x, "data-y": y }, shape,
      el("circle", { cx: x, cy: y, r: 8, fill: "transparent" })));
    if (!p.label) continue;
    // The first free place. A label without one is left out; hovering still names the point.
    const half = 3.6 * p.label.length;
    const free = [[-1, -1], [1, 1], [-1, 1], [1, -1], [-1.6, 0], [-1.3, -1.5], [1.3, 1.5]]
      .map(([dx, dy]) => [x + dx * (half + 5), y + dy * 13, half, 6])
      .find(([a, b]) => a - half > box.left && a + half < width && b > 6 && b < box.bottom - 6
        && taken.every(([c, d, w, h]) => Math.abs(a - c) >= half + w || Math.abs(b - d) >= 6 + h));
    if (free) {
      taken.push(free);
      write(p.label, free[0], free[1] + 4, { style: `fill:${p.style.colour};pointer-events:none` });
    }
  }
  return svg;
}
