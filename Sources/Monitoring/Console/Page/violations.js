// Violations over time, by host and kind, and one by one.
import {
  actionBadge, api, brief, card, clock, counted, day, destination, el, empty, nothing, number, query, relative,
  rowLink, show, svg, table,
} from "./parts.js";

const RANGES = { "15m": "15 minutes", "1h": "hour", "24h": "24 hours", "7d": "7 days", "30d": "30 days", "90d": "90 days" };
const SUMMARY_ROWS = 5;

/** `remember` is given the view's address whenever a filter changes, and `refresh` then fetches again. */
export function violationsView(parameters, remember, refresh) {
  const filter = { since: "24h", ...parameters };
  const link = (change) => `#/violations${query({ ...filter, ...change })}`;
  const overview = card();
  const summary = card();
  const list = card();
  remember(link());

  /** An input or a select that sets the filter `name`. */
  function control(tag, name, label, attributes, ...options) {
    const node = el(tag, { name, "aria-label": label, ...attributes }, options);
    node.value = filter[name] ?? "";
    node.addEventListener("input", () => {
      filter[name] = node.value;
      remember(link());
      refresh();
    });
    return node;
  }
  const option = (value, label = value) => el("option", { value }, label);
  const ranges = Object.entries(RANGES).map(([value, span]) => option(value, `Last ${span}`));
  const kinds = control("select", "kind", "Kind", {}, option("", "Any kind"), filter.kind && option(filter.kind));
  // These filters have no control. Links set them, and each shows as a chip that removes it.
  const chips = ["host", "caller", "until"].filter((name) => filter[name]).map((name) =>
    el("a.chip", { href: link({ [name]: "" }), "aria-label": `Remove the ${name} filter` }, `${name} ${filter[name]} ×`));
  const controls = el(
    "div.controls", { role: "search" },
    el("h1", "Violations"),
    chips,
    control("input", "search", "Host or caller", { type: "search", placeholder: "Host or caller" }),
    kinds,
    control("select", "action", "Action", {}, option("", "Any action"), option("blocked"), option("reported")),
    control("select", "since", "Period", {}, ranges, !RANGES[filter.since] && option(filter.since, `Since ${filter.since}`)),
  );

  function emptyList() {
    const isNarrowed = Object.entries(filter).some(([name, value]) => value && name !== "since");
    if (isNarrowed) return empty("Nothing matches", el("a", { href: "#/violations" }, "Clear the filters"));
    return empty(
      `No violations ${RANGES[filter.since] ? `in the last ${RANGES[filter.since]}` : "in this period"}`,
      "Whatever the gateway refuses, or would refuse under report-only pins, appears here as it happens. ",
      el("a", { href: "#/hosts" }, "See which hosts are pinned"), ".");
  }

  return {
    title: "Violations",
    content: [controls, el("div.pair", overview, summary), list],
    async refresh() {
      const [timeline, totals, found] = await Promise.all([
        api("timeline", filter), api("summary", { ...filter, limit: SUMMARY_ROWS }), api("violations", filter),
      ]);
      return (status) => {
        // The kinds of violation come with the gateway's status, so the first answer fills in their options.
        if (status && kinds.length < status.kinds.length) {
          kinds.append(...status.kinds.filter((kind) => kind !== filter.kind).map((kind) => option(kind)));
        }
        const hasAny = found.violations.length > 0;
        show(overview, hasAny && chart(timeline));
        show(summary, hasAny && mostFrequent(totals, link));
        show(list, hasAny ? records(found, link) : emptyList());
      };
    },
  };
}

/** The least round number that the tallest bucket does not exceed. */
function axisTop(buckets) {
  const highest = Math.max(2, ...buckets.map((bucket) => bucket.blocked + bucket.reported));
  const powerOfTen = 10 ** Math.floor(Math.log10(highest));
  return [1, 2, 4, 6, 8, 10].map((factor) => factor * powerOfTen).find((round) => round >= highest);
}

/** One bucket's bar, with reported stacked on blocked. The chart is 100 high, and each bucket is 1 wide. */
function stackedBar({ start, blocked, reported }, index, top) {
  if (blocked + reported === 0) return null;
  const leastVisibleHeight = 1.5;
  const height = (count) => (count === 0 ? 0 : Math.max(leastVisibleHeight, (100 * count) / top));
  const part = (name, count, base) =>
    svg("rect", { class: name, x: index + 0.12, width: 0.76, y: 100 - base - height(count), height: height(count) });
  const tooltip = `${day(start)} ${clock(start)}: ${number(blocked)} blocked, ${number(reported)} reported`;
  return svg("g", {}, svg("title", {}, tooltip), part("blocked", blocked, 0), part("reported", reported, height(blocked)));
}

function chart({ buckets, step_seconds: step }) {
  const sum = (name) => buckets.reduce((total, bucket) => total + bucket[name], 0);
  const top = axisTop(buckets);
  const bars = buckets.map((bucket, index) => stackedBar(bucket, index, top));
  // A tick shows the month and day if the chart spans more than two days, and otherwise the hour and minute.
  const spansDays = step * buckets.length > 2 * 86400;
  const label = (time) => (spansDays ? day(time).slice(5) : clock(time).slice(0, 5));
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((part) => buckets[Math.round(part * (buckets.length - 1))]);
  const description = `${number(sum("blocked"))} blocked and ${number(sum("reported"))} reported, over time`;
  return [
    el("div.totals", ["blocked", "reported"].map((name) => el(`p.${name}`, el("strong", number(sum(name))), name))),
    el(
      "div.chart",
      el("div.scale", [top, top / 2, 0].map((count) => el("span", number(count)))),
      svg("svg", { viewBox: `0 0 ${buckets.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": description },
        [0, 50, 100].map((y) => svg("line", { x1: 0, x2: buckets.length, y1: y, y2: y })), bars),
      el("div.ticks", ticks.map((bucket) => el("span", label(bucket.start))))),
  ];
}

function mostFrequent({ summary, total }, link) {
  const rows = summary.map(({ host, kind, count, callers, last }) => el(
    "li",
    el("a", { href: link({ host, kind }), "data-key": `${host} ${kind}` }, host ?? "no host"),
    el("strong", number(count)),
    el("span.dim", [kind, callers.join(", ")].filter(Boolean).join(" · ")),
    el("span.dim", relative(last))));
  const title = total > summary.length ? `Most frequent, of ${number(total)}` : "By host and kind";
  return [el("h2", title), el("ol.worst", rows)];
}

function records({ violations, more }, link) {
  const today = day(new Date().toISOString());
  const rows = violations.map((record) => el(
    "tr",
    el("td.time", day(record.time) === today ? clock(record.time) : `${day(record.time)} ${clock(record.time)}`),
    el("td", rowLink(record.id, `#/violations/${record.id}`, record.kind)),
    el("td", actionBadge(record.action)),
    el("td.name", destination(record) ?? nothing()),
    el("td.name", record.caller ?? el("span.dim", record.client?.replace(/:\d+$/, "") ?? "–")),
    el("td.count", number(record.count)),
    el("td.detail", { title: record.detail }, brief(record.detail))));
  // `until` is exclusive. The added millisecond keeps records of the same moment from falling between pages.
  const until = new Date(Date.parse(violations.at(-1).time) + 1).toISOString();
  return [
    table(["Time", "Kind", "Action", "Host", "Caller", "Count", "Cause"], rows),
    more && el("p.more", `The newest ${counted(rows.length, "record")}. `, el("a", { href: link({ until }) }, "Show older")),
  ];
}
