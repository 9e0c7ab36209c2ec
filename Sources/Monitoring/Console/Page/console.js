// Chooses the view from the address, keeps it fresh, and handles the keyboard.
import { api, badge, el, empty, prose, sentence, show } from "./parts.js";
import { expiriesView, hostsView } from "./inventory.js";
import { violationView } from "./violation.js";
import { violationsView } from "./violations.js";

const PAUSE = 2000;
const main = document.querySelector("main");
const tabs = [...document.querySelectorAll("nav a")];
const failure = el("div");
let view;
let round = 0;
let lastList = "#/violations";

// A view is {title, content, refresh}. `refresh` fetches, and returns the function that draws the answer.
function open() {
  const address = new URL(location.hash.slice(1).replace(/^\/*/, "/"), location.origin);
  const [, section, id] = address.pathname.split("/");
  const parameters = Object.fromEntries(address.searchParams);
  if (section === "hosts") view = hostsView();
  else if (section === "expiries") view = expiriesView();
  else if (id) view = violationView(id, lastList);
  else view = violationsView(parameters, (hash) => history.replaceState(null, "", (lastList = hash)), refresh);
  const current = tabs.find((tab) => tab.hash === `#/${section}`) ?? tabs[0];
  for (const tab of tabs) tab.ariaCurrent = tab === current ? "page" : null;
  document.title = `${view.title} · pingate`;
  failure.replaceChildren();
  main.replaceChildren(failure, ...view.content);
  refresh();
}

async function refresh() {
  const [mine, began] = [++round, Date.now()];
  const [status, drawing] = await Promise.allSettled([api("status"), view.refresh()]);
  if (mine !== round) return;
  showHealth(status.value, status.reason);
  drawing.value?.(status.value);
  const error = status.value && drawing.reason;
  show(failure, error && empty(sentence(error.message), error.hint && prose(sentence(error.hint))));
  // A large journal is asked less often.
  const pause = Math.max(PAUSE, 5 * (Date.now() - began));
  setTimeout(() => mine === round && !document.hidden && refresh(), Math.min(pause, 30000));
}

function showHealth(status, error) {
  const problems = status?.problems ??
    [{ message: "the gateway does not answer, so what is shown may be out of date", hint: error.message }];
  const [tone, word] = !status ? ["bad", "Unreachable"] : !status.ready ? ["bad", "Not ready"]
    : problems.length ? ["warn", "Needs attention"] : ["good", "Ready"];
  show(document.getElementById("health"), badge(tone, word));
  show(document.getElementById("problems"), problems.map(({ message, hint }) =>
    el("p", el("strong", sentence(message)), " ", hint && prose(sentence(hint)))));
}

function move(step) {
  const rows = [...main.querySelectorAll("a.row")];
  rows[Math.max(0, Math.min(rows.indexOf(document.activeElement) + step, rows.length - 1))]?.focus();
}

const keys = {
  1: () => tabs[0].click(),
  2: () => tabs[1].click(),
  3: () => tabs[2].click(),
  j: () => move(1),
  k: () => move(-1),
  "/": () => main.querySelector("input")?.focus(),
  Escape: () => main.querySelector("a.back")?.click(),
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (event.key !== "Escape") return;
    // A search field would also empty itself.
    event.preventDefault();
    event.target.blur();
  } else if (Object.hasOwn(keys, event.key)) {
    event.preventDefault();
    keys[event.key]();
  }
});
main.addEventListener("click", ({ target }) => {
  if (!target.closest("a") && getSelection().isCollapsed) target.closest("tr")?.querySelector("a.row")?.click();
});
addEventListener("hashchange", () => {
  open();
  scrollTo(0, 0);
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
open();
