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
      // A record never changes, so it is fetched only once.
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
    Request: record.method && el("code", `${record.method} ${record.path}`),
    Address: record.address,
    Caller: record.caller && el("a", { href: `#/violations${query({ caller: record.caller })}` }, record.caller),
    Client: record.client,
    Identity: record.identity,
    Rule: record.rule && el("code", record.rule),
    Id: el("code", record.id),
  }));
  const left = [record.links.length > 0 && chain(record), remedy(record)];
  const right = [about, expectedPins(record)];
  const columns = [left, right].filter((cards) => cards.some(Boolean));
  return [
    el("h1", record.kind, record.host && el("span.dim", ` at ${destination(record)}`), " ", actionBadge(record.action)),
    el("p.cause", { title: record.detail }, brief(record.detail)),
    el("p.fix", el("strong", "Likely fix "), prose(sentence(record.fix))),
    el("div.pair", columns.map((cards) => el("div", cards))),
  ];
}

/** One certificate of the chain. `fault` is the text of its red badge, if it is at fault. */
function certificate(link, fault) {
  const classes = [link.role];
  if (fault) classes.push("fails");
  else if (link.pinned) classes.push("holds");
  const badges = [
    badge("plain", link.role === "unused" ? "not on the path" : link.role),
    !link.served && badge("plain", "not served"),
    link.pinned && badge("good", "pinned"),
    link.new && badge("warn", "new key"),
    fault && badge("bad", fault),
  ];
  return el(
    `li.${classes.join(".")}`,
    el("h3", link.subject || "(no subject)", " ", badges),
    facts({
      Names: link.names.join(", "),
      Valid: `${day(link.not_before)} to ${day(link.not_after)}`,
      Key: [link.key, " ", el("code", link.pin)],
      File: el(
        "a", { href: `data:application/x-pem-file,${encodeURIComponent(link.pem)}`, download: link.file_name },
        "Download as PEM"),
    }));
}

function chain({ links, kind }) {
  // If the untrusted root was not served, an extra item for that root is marked in place of any certificate.
  const lacksIssuer = kind === "untrusted-root" && !links.some((link) => link.role === "root");
  const fault = kind === "pin-mismatch" ? "not pinned" : kind;
  const items = links.map((link) => certificate(link, link.fails && !lacksIssuer && fault));
  const path = links.filter((link) => link.role !== "unused");
  if (lacksIssuer) {
    const absentRoot = el("li.fails.absent", el("h3", path.at(-1).issuer, " ", badge("bad", "not an anchor")));
    items.splice(path.length, 0, absentRoot);
  }
  return card("Chain, from leaf to root", el("ol.chain", items));
}

function expectedPins({ expected_pins: expected, seen_pins: seen }) {
  if (!expected?.length) return null;
  const items = expected.map((pin) => {
    const mark = seen?.includes(pin) ? badge("good", "seen") : badge("plain", "not seen");
    return el("li", el("code", { title: pin }, pin), mark);
  });
  return card("Expected pins", el("ul.pins", items));
}

/** What `pingate pins accept` would do about the chain, or why it would do nothing. */
function remedy({ remedy: found }) {
  if (!found) return null;
  const title = "If the change is genuine";
  if (found.obstacle) {
    const texts = [found.obstacle, found.hint].filter(Boolean);
    return card(title, texts.map((text) => el("p.dim", prose(sentence(text)))));
  }
  if (!found.command) return card("Mended", el("p.dim", "The rules now in force let this chain pass."));
  return card(
    title,
    el("p.dim", "An interception looks exactly like this. Confirm the new key with the partner, by another channel, " +
      "and only then run this on the gateway. With ", el("code", "--patch"), " it prints the edit for Git."),
    copyable("the command", found.command),
    found.changes.map((change) => el("p.edit", brief(change))),
    found.cautions.map((caution) => el("p.edit.dim", sentence(caution))),
    copyable("the edit", found.patch),
    el("p.dim", "This edit has no lines around it, so apply it with ", el("code", "patch -p1"), " or ",
      el("code", "git apply --unidiff-zero"), ", in the folder of pingate.yaml."));
}
