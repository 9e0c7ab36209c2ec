// What the views share. Text reaches the page only as text nodes.

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

/** `el("a.big", {href}, "text")`; the attributes may be left out. */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  return build(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, rest);
}

export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function query(parameters) {
  const text = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

export async function api(route, parameters = {}) {
  // Built without the address's user and password, which fetch would refuse.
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
  if (isSame || (!selection.isCollapsed && region.contains(selection.anchorNode))) return;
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

/** Advice marks commands and keys with backticks. */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? el("code", part) : part));

/** A sentence with each pin cut to what tells it apart. */
export const brief = (text) => prose(text.replace(/(sha256\/[\w+/]{8})[\w+/]{35}=/g, "$1…"));

export function relative(time) {
  const minutes = (Date.parse(time) - Date.now()) / 60000;
  const size = Math.abs(minutes);
  if (size < 1) return "just now";
  const [unit, length] = [["year", 525600], ["day", 1440], ["hour", 60], ["minute", 1]]
    .find(([, length]) => size >= 2 * length) ?? ["minute", 1];
  const span = counted(Math.round(size / length), unit);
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

/** The one link that stands for its row, for the mouse and for j and k. */
export const rowLink = (key, href, ...content) => el("a.row", { href, "data-key": key }, content);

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
