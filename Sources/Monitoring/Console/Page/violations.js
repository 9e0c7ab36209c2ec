// Violations over time, by host and kind, and one by one.
import { axisTop, legend, stackedBar, timeChart, tooltip } from "./charts.js";
import {
  actionBadge, api, brief, card, clock, counted, day, destination, el, empty, nothing, number, query, relative,
  rowLink, show, table,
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

function chart({ buckets, step_seconds: step }) {
  const sum = (name) => number(buckets.reduce((total, bucket) => total + bucket[name], 0));
  const top = axisTop(buckets.map((bucket) => bucket.blocked + bucket.reported));
  const bars = buckets.map((bucket, index) => {
    const { blocked, reported } = bucket;
    return stackedBar({ blocked, reported }, index, top, tooltip(bucket, `${number(blocked)} blocked, ${number(reported)} reported`));
  });
  const description = `${sum("blocked")} blocked and ${sum("reported")} reported, over time`;
  return [
    legend(...["blocked", "reported"].map((name) => [name, sum(name), name])),
    timeChart({ buckets, step, top, description }, bars),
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
