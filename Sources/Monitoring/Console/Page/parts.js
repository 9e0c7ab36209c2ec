// What the views share. Text reaches the page only as text nodes.

/** Null, undefined and false stand for nothing, so that `condition && value` works as a child or an attribute. */
const isPresent = (value) => value != null && value !== false;

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (isPresent(value)) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(isPresent));
  return node;
}

/** Makes an element, as in `el("a.big", {href}, "text")`. The attributes may be left out. */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  return build(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, rest);
}

export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** A query string of the parameters that have a value, or "" if none has. */
export function query(parameters) {
  const text = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

export async function api(route, parameters = {}) {
  // The URL leaves out any user and password in the page's address, which fetch would refuse.
  const url = new URL(`api/v1/${route}${query(parameters)}`, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(20000) });
  if (response.ok) return response.json();
  const text = await response.text();
  const { error, hint } = text.startsWith("{") ? JSON.parse(text) : { error: text };
  throw Object.assign(new Error(error), { hint });
}

/** Replaces a region's content if it has changed, keeping the keyboard's place and any selected text. */
export function show(region, ...content) {
  const next = el("div", content);
  const isSame = next.childNodes.length === region.childNodes.length &&
    [...next.childNodes].every((node, index) => node.isEqualNode(region.childNodes[index]));
  const selection = getSelection();
  const hasSelectedText = !selection.isCollapsed && region.contains(selection.anchorNode);
  if (isSame || hasSelectedText) return;
  const focused = region.contains(document.activeElement) && document.activeElement.dataset.key;
  region.replaceChildren(...next.childNodes);
  if (focused) region.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");
export const day = (time) => time.slice(0, 10);
export const clock = (time) => time.slice(11, 19);
export const badge = (tone, text) => el(`span.badge.${tone}`, text);
export const actionBadge = (action) => badge(action === "blocked" ? "bad" : "warn", action);
export const nothing = () => el("span.dim", "–");

/** Shows the parts of a text that are between backticks as code. */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? el("code", part) : part));

/** As `prose`, with each pin cut to its first eight characters. */
export const brief = (text) => prose(text.replace(/(sha256\/[\w+/]{8})[\w+/]{35}=/g, "$1…"));

const MINUTE = { name: "minute", minutes: 1 };
const TIME_UNITS = [
  { name: "year", minutes: 525600 },
  { name: "day", minutes: 1440 },
  { name: "hour", minutes: 60 },
  MINUTE,
];

/** A time as "3 hours ago" or "in 12 days", in the largest unit that it has at least two of. */
export function relative(time) {
  const minutes = (Date.parse(time) - Date.now()) / 60000;
  const size = Math.abs(minutes);
  if (size < 1) return "just now";
  const unit = TIME_UNITS.find((candidate) => size >= 2 * candidate.minutes) ?? MINUTE;
  const span = counted(Math.round(size / unit.minutes), unit.name);
  return minutes < 0 ? `${span} ago` : `in ${span}`;
}

export function destination({ host, port }) {
  if (!host || !port || port === 443) return host;
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

export const empty = (title, ...advice) => el("div.empty", el("h3", title), el("p", advice));
export const card = (title, ...content) => el("section.card", title && el("h2", title), content);

export function table(headings, rows) {
  const heads = headings.map((heading) => el("th", { scope: "col", class: heading === "Count" && "count" }, heading));
  return el("div.scroll", el("table", el("thead", el("tr", heads)), el("tbody", rows)));
}

/** A row's main link. A click on the row follows it, and the keys j and k move between such links. */
export const rowLink = (key, href, ...content) => el("a.row", { href, "data-key": key }, content);

/** A description list of the pairs that have a value. */
export const facts = (pairs) =>
  el("dl", Object.entries(pairs).map(([name, value]) => value ? [el("dt", name), el("dd", value)] : null));

export function copyable(name, text) {
  const block = el("pre", text);
  async function copy({ target }) {
    // Without HTTPS or localhost there is no clipboard, and selecting is the next best thing.
    const wasCopied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    if (!wasCopied) getSelection().selectAllChildren(block);
    target.textContent = wasCopied ? "Copied" : "Selected";
    setTimeout(() => (target.textContent = "Copy"), 2000);
  }
  return el("div.copyable", block, el("button", { type: "button", "aria-label": `Copy ${name}`, onclick: copy }, "Copy"));
}
