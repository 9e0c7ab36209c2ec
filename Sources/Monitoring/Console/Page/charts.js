// Charts of buckets over time. A plot is 100 high, and each bucket is 1 wide.
import { clock, day, el, number, svg } from "./parts.js";

const LEAST_VISIBLE_HEIGHT = 1.5;

/** The least round number that none of the values exceeds. */
export function axisTop(values) {
  const highest = Math.max(2, ...values);
  const powerOfTen = 10 ** Math.floor(Math.log10(highest));
  return [1, 2, 4, 6, 8, 10].map((factor) => factor * powerOfTen).find((round) => round >= highest);
}

export const tooltip = (bucket, text) => svg("title", {}, `${day(bucket.start)} ${clock(bucket.start)}: ${text}`);

/** One bucket's bar. `parts` maps a class to a count, from the bottom up. */
export function stackedBar(parts, index, top, title) {
  let base = 0;
  const rectangles = Object.entries(parts).filter(([, count]) => count > 0).map(([name, count]) => {
    const height = Math.max(LEAST_VISIBLE_HEIGHT, (100 * count) / top);
    base += height;
    return svg("rect", { class: name, x: index + 0.12, width: 0.76, y: 100 - base, height });
  });
  return rectangles.length > 0 && svg("g", {}, title, rectangles);
}

/** A line through the values, broken where one is missing. A value that stands alone shows as a dot. */
export function brokenLine(name, values, top) {
  const steps = values.map((value, index) => {
    if (value == null) return "";
    const point = `${index + 0.5} ${100 - (100 * value) / top}`;
    return values[index - 1] == null ? `M${point}h0` : `L${point}`;
  });
  return svg("path", { class: name, d: steps.join("") });
}

export const plot = (buckets, description, ...marks) =>
  svg("svg", { viewBox: `0 0 ${buckets.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": description }, marks);

/** A plot with its grid, its scale up to `top`, and the times of its buckets, which last `step` seconds. */
export function timeChart({ buckets, step, top, description }, ...marks) {
  // A tick shows the month and day if the chart spans more than two days, and otherwise the hour and minute.
  const spansDays = step * buckets.length > 2 * 86400;
  const label = (time) => (spansDays ? day(time).slice(5) : clock(time).slice(0, 5));
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((part) => buckets[Math.round(part * (buckets.length - 1))]);
  const grid = [0, 50, 100].map((y) => svg("line", { x1: 0, x2: buckets.length, y1: y, y2: y }));
  return el(
    "div.chart",
    el("div.scale", [top, top / 2, 0].map((count) => el("span", number(count)))),
    plot(buckets, description, grid, marks),
    el("div.ticks", ticks.map((bucket) => el("span", label(bucket.start)))));
}

/** The figures above a chart, each as [class, value, label]. The class gives its colour. */
export const legend = (...figures) =>
  el("div.totals", figures.map(([name, value, label]) => el(`p.${name}`, el("strong", value), label)));
