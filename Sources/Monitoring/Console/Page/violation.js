// One violation in full.
import {
  actionBadge, api, badge, brief, card, clock, copyable, day, destination, el, facts, number, prose, query, relative,
  sentence, show,
} from "./parts.js";

export function violationView(id, back) {
  const body = el("article");
  return {
    title: "Violation",
    content: [el("a.back", { href: back }, "← All violations"), body],
    async refresh() {
      // A record never changes.
      if (body.hasChildNodes()) return undefined;
      const record = await api(`violations/${id}`);
      return () => show(body, page(record));
    },
  };
}

function page(record) {
  const about = card("Record", facts({
    Time: `${day(record.time)} ${clock(record.time)} (${relative(record.time)})`,
    Count: number(record.count),
    Host: record.host && el("a", { href: `#/violations${query({ host: record.host })}` }, destination(record)),
    Address: record.address,
    Caller: record.caller && el("a", { href: `#/violations${query({ caller: record.caller })}` }, record.caller),
    Client: record.client,
    Identity: record.identity,
    Rule: record.rule && el("code", record.rule),
    Id: el("code", record.id),
  }));
  const sides = [[record.links.length > 0 && chain(record), snippet(record)], [about, expectedPins(record)]];
  return [
    el("h1", record.kind, record.host && el("span.dim", ` at ${destination(record)}`), " ", actionBadge(record.action)),
    el("p.cause", { title: record.detail }, brief(record.detail)),
    el("p.fix", el("strong", "Likely fix "), prose(sentence(record.fix))),
    el("div.pair", sides.filter((side) => side.some(Boolean)).map((side) => el("div", side))),
  ];
}

function chain({ links, kind }) {
  const lacksIssuer = kind === "untrusted-root" && !links.some((link) => link.role === "root");
  const items = links.map((link) => {
    const fault = link.fails && !lacksIssuer && (kind === "pin-mismatch" ? "not pinned" : kind);
    return el(
      `li.${link.role}${fault ? ".fails" : link.pinned ? ".holds" : ""}`,
      el("h3", link.subject || "(no subject)", " ", badge("plain", link.role === "unused" ? "not on the path" : link.role),
        !link.served && badge("plain", "not served"), link.pinned && badge("good", "pinned"), fault && badge("bad", fault)),
      facts({
        Names: link.names.join(", "),
        Valid: `${day(link.not_before)} to ${day(link.not_after)}`,
        Key: [link.key, " ", el("code", link.pin)],
      }));
  });
  const path = links.filter((link) => link.role !== "unused");
  if (lacksIssuer) {
    items.splice(path.length, 0, el("li.fails.absent", el("h3", path.at(-1).issuer, " ", badge("bad", "not an anchor"))));
  }
  return card("Chain, from leaf to root", el("ol.chain", items));
}

function expectedPins({ expected_pins: expected, seen_pins: seen }) {
  return expected?.length > 0 && card("Expected pins", el("ul.pins", expected.map((pin) =>
    el("li", el("code", { title: pin }, pin), seen?.includes(pin) ? badge("good", "seen") : badge("plain", "not seen")))));
}

function snippet(record) {
  return record.snippet && card(
    "If the change is genuine",
    el("p.dim", "An interception looks exactly like this. Confirm the key with the host's operator by another channel, " +
      "and only then use this in place of the pins", record.rule && [" at ", el("code", record.rule)], "."),
    copyable("the pin snippet", record.snippet));
}
