// The hosts and their pins, and what expires next.
import { api, badge, card, day, el, empty, nothing, number, prose, query, relative, rowLink, show, table } from "./parts.js";

const DAY_MS = 86400000;
const TONES_WORST_FIRST = ["bad", "warn", "good", "plain"];
const PINNING_TONES = { pinned: "good", "report-only": "warn", "pins-expired": "bad", unpinned: "plain" };

// Whether report-only pins could be enforced, by the API's `outlook`.
const OUTLOOKS = {
  ready: {
    tone: "good",
    label: "Ready to enforce",
    note: "Every chain of the last 30 days matches, and there is a backup pin.",
  },
  "would-block": { tone: "bad", label: "Enforcing would block", note: "A chain of the last 30 days misses these pins." },
  "no-backup": {
    tone: "warn",
    label: "Needs a backup pin",
    note: "The pins match, but one change of key would be an outage.",
  },
  "not-seen": { tone: "plain", label: "Not seen yet", note: "There is no valid chain to judge the pins by." },
};

const EXPIRIES = {
  identity: { title: "Identity", advice: "Replace it with `pingate identity import`." },
  ca: { title: "Gateway CA", advice: "Make its successor, and give callers the new ca.pem." },
  pins: { title: "Pins", advice: "They stop blocking. Confirm them, and set a later `expires`." },
  "pinned-certificate": { title: "Pinned certificate", advice: "Ask for the key that will replace it, and pin that." },
};

/** What the Standing column says of a host, as {tone, label, note}. The label or the note may be absent. */
function standing(host) {
  if (host.refusal) {
    return { tone: "bad", label: `Refused: ${host.refusal}`, note: "The last chain that it served did not pass." };
  }
  if (host.outlook) return OUTLOOKS[host.outlook];
  if (host.pinning === "pins-expired") {
    return { tone: "bad", label: `Expired on ${host.expires}`, note: "These pins no longer block." };
  }
  if (host.pinning === "unpinned") {
    const note = host.host ? `\`pingate pins learn ${host.host}\` proposes pins.` : "Any valid chain passes.";
    return { tone: "plain", note };
  }
  if (host.matches === null) {
    return { tone: "plain", label: "Not seen yet", note: "No call or probe has reached it in 30 days." };
  }
  if (host.matches) return { tone: "good", label: "Matches" };
  return { tone: "bad", label: "Will be refused", note: "Its last chain misses the pins now in force." };
}

function worstFirst(one, other) {
  const rank = (host) => TONES_WORST_FIRST.indexOf(standing(host).tone);
  return rank(one) - rank(other) || one.name.localeCompare(other.name);
}

/** The text to search the violations for, given an endpoint or a rule's pattern. */
export function searchText(name) {
  const wildcard = /^\*+\./;
  const port = /(?<=^[^:]*|\]):\d+$/;
  const brackets = /[[\]]/g;
  return name.replace(wildcard, "").replace(port, "").replace(brackets, "");
}

export const pinningBadge = (pinning) => badge(PINNING_TONES[pinning], pinning);

export function pinLine({ pin, list, matches, subject }) {
  return el(
    `li${matches ? ".holds" : ""}`, { title: pin },
    el("span.mark", { role: "img", "aria-label": matches ? "matches" : "does not match" }, matches ? "●" : "○"),
    el("code", `${pin.slice(0, 19)}…`), el("span.dim", [list, subject].filter(Boolean).join(" · ")));
}

function signatureLine({ credential, scheme, identity }) {
  return el("small", `Signed by ${credential} (${[scheme, identity].filter(Boolean).join(", ")})`);
}

function hostRow(host) {
  const { tone, label, note } = standing(host);
  const violations = `#/violations${query({ search: searchText(host.name), since: "30d" })}`;
  return el(
    "tr",
    el("td.name", rowLink(host.name, violations, host.name), el("small", host.rule),
      ...host.signatures.map(signatureLine)),
    el("td", pinningBadge(host.pinning)),
    el("td", host.pins.length ? el("ul.keys", host.pins.map(pinLine)) : nothing()),
    el("td", label && el(`strong.${tone}`, label), note && el("small", prose(note))),
    el("td.time", host.last_seen ? relative(host.last_seen) : nothing()));
}

function countTiles(hosts) {
  const tile = (name, isCounted) => el("p.card", el("strong", number(hosts.filter(isCounted).length)), name);
  return [
    ["pinned", "report-only", "unpinned"].map((name) => tile(name, (host) => host.pinning === name)),
    tile("ready to enforce", (host) => host.outlook === "ready"),
  ];
}

export function hostsView() {
  const tiles = el("div.tiles");
  const list = card();
  const search = el("input", { type: "search", placeholder: "Host", "aria-label": "Host", oninput: draw });
  let answer;
  function draw() {
    if (!answer) return;
    const { hosts, more } = answer;
    show(tiles, hosts.length > 0 && countTiles(hosts));
    const wanted = search.value.trim().toLowerCase();
    const shown = hosts.filter((host) => host.name.includes(wanted)).sort(worstFirst);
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

function expiryTone(time) {
  const daysLeft = (Date.parse(time) - Date.now()) / DAY_MS;
  if (daysLeft < 7) return "bad";
  if (daysLeft < 30) return "warn";
  return "plain";
}

export const expiryTitle = ({ type }) => EXPIRIES[type].title;
export const expiryBadge = ({ time }) =>
  badge(expiryTone(time), Date.parse(time) < Date.now() ? `expired ${relative(time)}` : relative(time));

function expiryRow({ type, name, time, subject, rule }) {
  const { title, advice } = EXPIRIES[type];
  const tone = expiryTone(time);
  return el(
    "tr",
    el("td", expiryBadge({ time })),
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
