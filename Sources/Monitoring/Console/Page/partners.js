// The partners side by side, and one in full.
import { axisTop, brokenLine, legend, plot, stackedBar, timeChart, tooltip } from "./charts.js";
import { expiryBadge, expiryTitle, pinLine, pinningBadge, searchText } from "./inventory.js";
import {
  api, badge, card, counted, el, empty, facts, nothing, number, prose, query, relative, rowLink, sentence, show, svg, table,
} from "./parts.js";

const PERIODS = { "15m": { name: "15 minutes", seconds: 900 }, "1h": { name: "hour", seconds: 3600 }, "24h": { name: "24 hours", seconds: 86400 } };
// From the worst to the best.
const HEALTH_TONES = { down: "bad", degraded: "warn", up: "good", idle: "plain" };
const PHASES = { wait: "Waiting", dns: "DNS", connect: "Connecting", handshake: "Handshake", response: "Response", total: "In all" };

const healthBadge = ({ health }) => badge(HEALTH_TONES[health], health);
const callerName = ({ name }) => name ?? "unnamed";
const dim = (text) => el("span.dim", text);

function duration(milliseconds) {
  if (milliseconds == null) return "–";
  return milliseconds < 1000 ? `${milliseconds} ms` : `${number(Math.round(milliseconds / 100) / 10)} s`;
}

/** The histogram's last bound is ten seconds, so an estimate of that stands for any longer time. */
const percentile = (milliseconds) => (milliseconds >= 10000 ? "≥10 s" : duration(milliseconds));

function errorShare({ errors, requests }) {
  const percent = (100 * errors) / requests;
  return percent > 0 && percent < 1 ? "<1%" : `${Math.round(percent)}%`;
}

/** The rate since the partner's first traffic in the period, in the shortest unit that makes it at least one. */
function rate({ requests, buckets }, { time, step_seconds: step }) {
  const seconds = Math.max(step, (Date.parse(time) - Date.parse(buckets[0].start)) / 1000);
  const units = [["s", 1], ["min", 60], ["h", 3600]];
  const [unit, length] = units.find(([, span]) => (requests * span) / seconds >= 1) ?? units.at(-1);
  return `${number(Number(((requests * length) / seconds).toPrecision(2)))}/${unit}`;
}

/** Every bucket of the period. The API leaves out those without traffic. */
function allBuckets(partner, { start, time, step_seconds: step }) {
  const known = new Map(partner.buckets.map((bucket) => [Date.parse(bucket.start), bucket]));
  const buckets = [];
  for (let moment = Date.parse(start); moment <= Date.parse(time); moment += step * 1000) {
    buckets.push(known.get(moment) ?? { start: new Date(moment).toISOString(), requests: 0, errors: 0 });
  }
  return buckets;
}

const requestBars = (buckets, top) => buckets.map((bucket, index) => stackedBar(
  { failed: bucket.errors, served: bucket.requests - bucket.errors }, index, top,
  tooltip(bucket, `${counted(bucket.requests, "request")}, ${counted(bucket.errors, "error")}`)));

const trafficDescription = ({ requests, errors }) => `${counted(requests, "request")} and ${counted(errors, "error")}, over time`;

/** A select for the period, which keeps it in the page's address. */
function periodControl(filter, link, refresh) {
  const options = Object.entries(PERIODS).map(([value, { name }]) => el("option", { value }, `Last ${name}`));
  const select = el("select", { name: "since", "aria-label": "Period" }, options);
  select.value = filter.since;
  select.addEventListener("input", () => {
    filter.since = select.value;
    history.replaceState(null, "", link());
    refresh();
  });
  return select;
}

const chosenPeriod = ({ since }) => (Object.hasOwn(PERIODS, since) ? since : "15m");

// The list

function worstFirst(one, other) {
  const rank = ({ health }) => Object.keys(HEALTH_TONES).indexOf(health);
  return rank(one) - rank(other) || one.rule.localeCompare(other.rule);
}

/** The latest fault of an endpoint that is down, or else the partner's most frequent. */
function healthNote({ health, endpoints, faults }) {
  if (health === "up" || health === "idle") return null;
  const down = endpoints.filter(({ up }) => !up);
  if (down.length > 0 && down.length < endpoints.length) return `${down.length} of ${endpoints.length} endpoints down`;
  return down[0]?.last_fault?.name ?? faults[0]?.name ?? "5xx answers";
}

function partnerRow(partner, answer, since) {
  const { rule, callers, identities, expiries, requests } = partner;
  const buckets = allBuckets(partner, answer);
  const top = Math.max(1, ...buckets.map((bucket) => bucket.requests));
  const note = healthNote(partner);
  return el(
    "tr",
    el("td.name", rowLink(rule, `#/partners${query({ rule, since })}`, rule),
      el("small", callers.map(({ name }) => name).filter(Boolean).join(", ") || partner.place)),
    el("td", healthBadge(partner), note && el("small", note)),
    el("td.spark", plot(buckets, trafficDescription(partner), requestBars(buckets, top))),
    el("td.time", requests ? rate(partner, answer) : nothing()),
    el("td", requests ? el(partner.errors ? "strong.bad" : "span.dim", errorShare(partner)) : nothing()),
    el("td.time", requests ? [percentile(partner.p50_ms), el("small", `p99 ${percentile(partner.p99_ms)}`)] : nothing()),
    el("td", pinningBadge(partner.pinning), el("small", identities.join(", "))),
    el("td", expiries[0] ? [expiryBadge(expiries[0]), el("small", expiryTitle(expiries[0]))] : nothing()));
}

export function partnersView(parameters, refresh) {
  const filter = { since: chosenPeriod(parameters) };
  const tiles = el("div.tiles");
  const list = card();
  const search = el("input", { type: "search", placeholder: "Partner", "aria-label": "Partner", oninput: draw });
  let answer;
  function draw() {
    if (!answer) return;
    const { partners, more } = answer;
    const tile = (name) => {
      const count = partners.filter(({ health }) => health === name).length;
      return el("p.card", el(name === "down" && count > 0 ? "strong.bad" : "strong", number(count)), name);
    };
    show(tiles, partners.length > 0 && Object.keys(HEALTH_TONES).map(tile));
    const wanted = search.value.trim().toLowerCase();
    const shown = partners.filter(({ rule }) => rule.includes(wanted)).sort(worstFirst);
    if (!partners.length) {
      show(list, empty("No partners yet", "A partner appears here once a rule names its host, or a caller reaches it."));
    } else if (!shown.length) {
      show(list, empty("No partner has that in its name", "Clear the search to see them all."));
    } else {
      const headings = ["Partner and callers", "Health", "Traffic", "Rate", "Errors", "Latency", "Pins and identity", "Expires next"];
      show(list, table(headings, shown.map((partner) => partnerRow(partner, answer, filter.since))),
        more && el("p.more", `Only ${number(partners.length)} are listed. The metrics have the rest.`));
    }
  }
  const period = periodControl(filter, () => `#/partners${query(filter)}`, refresh);
  return {
    title: "Partners",
    content: [el("div.controls", el("h1", "Partners"), search, period), tiles, list],
    async refresh() {
      const latest = await api("partners", filter);
      return () => {
        answer = latest;
        draw();
      };
    },
  };
}

// One partner

function requestChart(partner, answer) {
  const buckets = allBuckets(partner, answer);
  const step = answer.step_seconds;
  const top = axisTop(buckets.map((bucket) => bucket.requests));
  return card(
    `Requests in each ${step < 60 ? counted(step, "second") : step === 60 ? "minute" : counted(step / 60, "minute")}`,
    legend(
      ["served", number(partner.requests), partner.requests ? `in all, ${rate(partner, answer)}` : "in all"],
      ["failed", number(partner.errors), partner.errors ? `failed, ${errorShare(partner)}` : "failed"]),
    timeChart({ buckets, step, top, description: trafficDescription(partner) }, requestBars(buckets, top)));
}

function latencyChart(partner, answer) {
  const buckets = allBuckets(partner, answer);
  const top = axisTop(buckets.map((bucket) => bucket.p99_ms ?? 0));
  const summary = (counts) => `median ${percentile(counts.p50_ms)}, 99th percentile ${percentile(counts.p99_ms)}`;
  const hoverAreas = buckets.map((bucket, x) =>
    bucket.requests > 0 && svg("rect", { class: "unseen", x, width: 1, y: 0, height: 100 }, tooltip(bucket, summary(bucket))));
  return card(
    "Milliseconds until the answer begins",
    legend(["served", percentile(partner.p50_ms), "median"], ["slowest", percentile(partner.p99_ms), "99th percentile"]),
    timeChart(
      { buckets, step: answer.step_seconds, top, description: `${summary(partner)}, over time` },
      brokenLine("slowest", buckets.map((bucket) => bucket.p99_ms), top),
      brokenLine("served", buckets.map((bucket) => bucket.p50_ms), top), hoverAreas));
}

function endpointRow({ name, up, since, last_fault: fault }) {
  const state = since ? badge(up ? "good" : "bad", up ? "up" : "down") : badge("plain", "not dialled yet");
  return el(
    "tr",
    el("td.name", el("code", name)),
    el("td", state),
    el("td.time", since ? relative(since) : nothing()),
    el("td.wide", fault
      ? [el(up ? "span" : "strong.bad", fault.name), dim(` ${relative(fault.time)}`), el("small", prose(sentence(fault.detail)))]
      : nothing()));
}

/** A card of names and figures, each row as [name, figure]. */
const tally = (title, rows, ifNone) =>
  card(title, rows.length ? el("ol.worst", rows.map(([name, figure]) => el("li", el("span", name), el("span", figure)))) : dim(ifNone));

function keysCard({ identities, credentials, pinning, pins, place }) {
  return card("Identity and pins", facts({
    Identity: identities.join(", ") || dim("none"),
    Credentials: credentials.join(", ") || dim("none"),
    Pins: [pinningBadge(pinning), el("ul.keys", pins.map(pinLine))],
    Rule: place,
  }));
}

function partnerDetail(partner, answer) {
  const callers = partner.callers.map((caller) =>
    [callerName(caller), [caller.errors > 0 && el("span.bad", `${number(caller.errors)} failed of `), el("strong", number(caller.requests))]]);
  const faults = partner.faults.map(({ name, count }) => [name, el("strong", number(count))]);
  const phases = partner.phases.map(({ name, mean_ms: mean }) => [PHASES[name], el("strong", duration(mean))]);
  const expiries = partner.expiries.map((expiry) =>
    [[expiryTitle(expiry), " ", dim(expiry.subject ?? expiry.name)], expiryBadge(expiry)]);
  return [
    el("div.columns", requestChart(partner, answer), latencyChart(partner, answer)),
    partner.endpoints.length > 0 && card(null, table(["Endpoint", "State", "Since", "Last fault"], partner.endpoints.map(endpointRow))),
    el("div.columns",
      tally("Callers since the start", callers, "Nobody has called it."),
      tally("Faults since the start", faults, "No exchange has ended in one."),
      tally("Mean time of each phase", phases, "Nothing has been timed.")),
    el("div.columns", keysCard(partner), tally("What expires next", expiries, "No identity or pin of its own is known to.")),
  ];
}

export function partnerView(parameters, refresh) {
  const filter = { rule: parameters.rule, since: chosenPeriod(parameters) };
  const health = el("span");
  const detail = el("div");
  const search = filter.rule === "defaults" ? "" : searchText(filter.rule);
  const controls = el(
    "div.controls",
    el("h1", filter.rule, " ", health),
    el("a.chip", { href: `#/violations${query({ search })}` }, "Violations"),
    periodControl(filter, () => `#/partners${query(filter)}`, refresh));
  return {
    title: filter.rule,
    content: [el("a.back", { href: `#/partners${query({ since: filter.since })}` }, "← Partners"), controls, detail],
    async refresh() {
      const answer = await api("partners", filter);
      const [partner] = answer.partners;
      return () => {
        show(health, partner && healthBadge(partner));
        show(detail, partner
          ? partnerDetail(partner, answer)
          : card(null, empty("No partner has that rule", "It may have left the configuration, or have had no traffic yet.")));
      };
    },
  };
}
