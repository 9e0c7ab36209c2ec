// Chooses the view from the address, keeps it fresh, and handles the keyboard.
import { api, badge, el, empty, prose, sentence, show } from "./parts.js";
import { expiriesView, hostsView } from "./inventory.js";
import { partnersView, partnerView } from "./partners.js";
import { violationView } from "./violation.js";
import { violationsView } from "./violations.js";

const SHORTEST_PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 30000;

const main = document.querySelector("main");
const tabs = [...document.querySelectorAll("nav a")];
const failure = el("div");

// A view is {title, content, refresh}. `refresh` fetches, and returns the function that draws the answer.
let view;
// Counts the refreshes, so that a slow answer is ignored once a newer refresh has begun.
let latestRefresh = 0;
// The address of the list of violations, with its filters, for a violation's link back to that list.
let listAddress = "#/violations";

function rememberListAddress(hash) {
  listAddress = hash;
  history.replaceState(null, "", hash);
}

function openView() {
  const address = new URL(location.hash.slice(1).replace(/^\/*/, "/"), location.origin);
  const [, section, id] = address.pathname.split("/");
  const parameters = Object.fromEntries(address.searchParams);
  if (section === "hosts") view = hostsView();
  else if (section === "expiries") view = expiriesView();
  else if (section === "partners") view = (parameters.rule ? partnerView : partnersView)(parameters, refresh);
  else if (id) view = violationView(id, listAddress);
  else view = violationsView(parameters, rememberListAddress, refresh);
  const current = tabs.find((tab) => tab.hash === `#/${section}`) ?? tabs[0];
  for (const tab of tabs) tab.ariaCurrent = tab === current ? "page" : null;
  document.title = `${view.title} · pingate`;
  failure.replaceChildren();
  main.replaceChildren(failure, ...view.content);
  refresh();
}

async function refresh() {
  latestRefresh += 1;
  const thisRefresh = latestRefresh;
  const began = Date.now();
  const [status, drawing] = await Promise.allSettled([api("status"), view.refresh()]);
  if (thisRefresh !== latestRefresh) return;

  showHealth(status.value, status.reason);
  const draw = drawing.value;
  if (draw) draw(status.value);
  // If the status failed too, the health banner already says that the gateway is unreachable.
  const error = status.value && drawing.reason;
  show(failure, error && empty(sentence(error.message), error.hint && prose(sentence(error.hint))));

  // The longer an answer takes, the longer the pause, so that a large journal is asked less often.
  const pause = Math.max(SHORTEST_PAUSE_MS, 5 * (Date.now() - began));
  setTimeout(() => {
    if (thisRefresh === latestRefresh && !document.hidden) refresh();
  }, Math.min(pause, LONGEST_PAUSE_MS));
}

function healthBadge(status) {
  if (!status) return badge("bad", "Unreachable");
  if (!status.ready) return badge("bad", "Not ready");
  if (status.problems.length > 0) return badge("warn", "Needs attention");
  return badge("good", "Ready");
}

function showHealth(status, error) {
  const problems = status?.problems ??
    [{ message: "the gateway does not answer, so what is shown may be out of date", hint: error.message }];
  show(document.getElementById("health"), healthBadge(status));
  show(document.getElementById("problems"), problems.map(({ message, hint }) =>
    el("p", el("strong", sentence(message)), " ", hint && prose(sentence(hint)))));
}

function moveFocus(step) {
  const rows = [...main.querySelectorAll("a.row")];
  const wanted = rows.indexOf(document.activeElement) + step;
  const index = Math.max(0, Math.min(wanted, rows.length - 1));
  rows[index]?.focus();
}

const shortcuts = {
  1: () => tabs[0].click(),
  2: () => tabs[1].click(),
  3: () => tabs[2].click(),
  4: () => tabs[3].click(),
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  "/": () => main.querySelector("input")?.focus(),
  Escape: () => main.querySelector("a.back")?.click(),
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (event.key !== "Escape") return;
    // By default, Escape would also clear a search field.
    event.preventDefault();
    event.target.blur();
  } else if (Object.hasOwn(shortcuts, event.key)) {
    event.preventDefault();
    shortcuts[event.key]();
  }
});

// A click anywhere in a row follows the row's link, unless the click was on a link or selected some text.
main.addEventListener("click", ({ target }) => {
  if (target.closest("a") || !getSelection().isCollapsed) return;
  target.closest("tr")?.querySelector("a.row")?.click();
});

addEventListener("hashchange", () => {
  openView();
  scrollTo(0, 0);
});

document.addEventListener("visibilitychange", () => {
  if (!document.hidden) refresh();
});

openView();
