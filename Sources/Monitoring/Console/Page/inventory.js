// The hosts and their pins, and what expires next.
import { api, badge, card, day, el, empty, nothing, number, prose, query, relative, rowLink, show, table } from "./parts.js";

const PINNING = { pinned: "good", "report-only": "warn", "pins-expired": "bad", unpinned: "plain" };
const OUTLOOKS = {
  ready: ["good", "Ready to enforce", "Every chain of the last 30 days matches, and there is a backup pin."],
  "would-block": ["bad", "Enforcing would block", "A chain of the last 30 days misses these pins."],
  "no-backup": ["warn", "Needs a backup pin", "The pins match, but one change of key would be an outage."],
  "not-seen": ["plain", "Not seen yet", "There is no valid chain to judge the pins by."],
};
const EXPIRIES = {
  identity: ["Identity", "Replace it with `pingate identity import`."],
  ca: ["Gateway CA", "Make its successor, and give callers the new ca.pem."],
  pins: ["Pins", "They stop blocking. Confirm them, and set a later `expires`."],
  "pinned-certificate": ["Pinned certificate", "Ask for the key that will replace it, and pin that."],
};

function standing(host) {
  if (host.refusal) return ["bad", `Refused: ${host.refusal}`, "The last chain that it served did not pass."];
  if (host.outlook) return OUTLOOKS[host.outlook];
  if (host.pinning === "pins-expired") return ["bad", `Expired on ${host.expires}`, "These pins no longer block."];
  if (host.pinning === "unpinned") {
    return ["plain", null, host.host ? `\`pingate pins learn ${host.host}\` proposes pins.` : "Any valid chain passes."];
  }
  if (host.matches === null) return ["plain", "Not seen yet", "No call or probe has reached it in 30 days."];
  return host.matches ? ["good", "Matches", null] : ["bad", "Will be refused", "Its last chain misses the pins now in force."];
}

function pinLine({ pin, list, matches, subject }) {
  return el(
    `li${matches ? ".holds" : ""}`, { title: pin },
    el("span.mark", { role: "img", "aria-label": matches ? "matches" : "does not match" }, matches ? "●" : "○"),
    el("code", `${pin.slice(0, 19)}…`), el("span.dim", [list, subject].filter(Boolean).join(" · ")));
}

function hostRow(host) {
  const [tone, word, note] = standing(host);
  const search = host.name.replace(/^\*+\./, "").replace(/(?<=^[^:]*|\]):\d+$/, "").replace(/[[\]]/g, "");
  return el(
    "tr",
    el("td.name", rowLink(host.name, `#/violations${query({ search, since: "30d" })}`, host.name), el("small", host.rule)),
    el("td", badge(PINNING[host.pinning], host.pinning)),
    el("td", host.pins.length ? el("ul.keys", host.pins.map(pinLine)) : nothing()),
    el("td", word && el(`strong.${tone}`, word), note && el("small", prose(note))),
    el("td.time", host.last_seen ? relative(host.last_seen) : nothing()));
}

export function hostsView() {
  const [tiles, list] = [el("div.tiles"), el("section.card")];
  const search = el("input", { type: "search", placeholder: "Host", "aria-label": "Host", oninput: draw });
  let answer;
  function draw() {
    if (!answer) return;
    const { hosts, more } = answer;
    const counts = [
      ...["pinned", "report-only", "unpinned"].map((name) => [name, hosts.filter((host) => host.pinning === name)]),
      ["ready to enforce", hosts.filter((host) => host.outlook === "ready")],
    ];
    show(tiles, hosts.length > 0 && counts.map(([name, some]) => el("p.card", el("strong", number(some.length)), name)));
    const rank = (host) => ["bad", "warn", "good", "plain"].indexOf(standing(host)[0]);
    const shown = hosts.filter((host) => host.name.includes(search.value.trim().toLowerCase()))
      .sort((one, other) => rank(one) - rank(other) || one.name.localeCompare(other.name));
    if (!hosts.length) {
      show(list, empty("No hosts yet", prose("A host appears here once a rule names it or a caller reaches it. " +
        "After some traffic, `pingate pins learn` proposes pins.")));
    } else if (!shown.length) {
      show(list, empty("No host has that in its name", "Clear the search to see them all."));
    } else {
      show(list, table(["Host", "Pinning", "Pins (● matches today)", "Standing", "Last seen"], shown.map(hostRow)),
        more && el("p.more", prose(`Only ${number(hosts.length)} are listed. \`pingate explain\` knows the rest.`)));
    }
  }
  return {
    title: "Hosts",
    content: [el("div.controls", el("h1", "Hosts"), search), tiles, list],
    async refresh() {
      answer = await api("hosts");
      return draw;
    },
  };
}

function expiryRow({ type, name, time, subject, rule }) {
  const days = (Date.parse(time) - Date.now()) / 86400000;
  const [title, advice] = EXPIRIES[type];
  const tone = days < 7 ? "bad" : days < 30 ? "warn" : "plain";
  return el(
    "tr",
    el("td", badge(tone, days < 0 ? `expired ${relative(time)}` : relative(time))),
    el("td.time", day(time)),
    el("td", title),
    el("td.name", el("strong", name), el("small", [subject, rule].filter(Boolean).join(" · "))),
    el("td", { class: tone === "plain" && "dim" }, prose(advice)));
}

export function expiriesView() {
  const list = card();
  return {
    title: "Expiries",
    content: [el("div.controls", el("h1", "What expires next")), list],
    async refresh() {
      const { expiries } = await api("expiries");
      return () => show(list, expiries.length
        ? table(["Expires", "Date", "What", "Which", "Before then"], expiries.map(expiryRow))
        : empty("Nothing is known to expire", "Identities and the CA appear here once the key agent answers."));
    },
  };
}
