// Uses each view of the console by keyboard, against the scene in ConsoleTests.swift.
// With SCREENSHOTS set to a folder, it leaves a picture of each there, light and dark.
import assert from "node:assert/strict";
import { connect } from "node:net";
import { openBrowser } from "./browser.mjs";

const [adminPort, proxyPort, markup] = process.argv.slice(2);
const origin = `http://127.0.0.1:${adminPort}/`;
const page = await openBrowser();

async function look(name) {
  const backgrounds = new Set();
  for (const scheme of ["light", "dark"]) {
    await page.prefer(scheme);
    backgrounds.add(await page.value("getComputedStyle(document.body).backgroundColor"));
    if (process.env.SCREENSHOTS) await page.screenshot(`${process.env.SCREENSHOTS}/${name}-${scheme}.png`);
  }
  assert.equal(backgrounds.size, 2);
  assert.deepEqual(await page.texts("main img"), [], `markup became an element in ${name}`);
}

await page.visit(origin);
assert.deepEqual(await page.until("a.row"), ["pin-mismatch", "untrusted-root", "expired", "pin-mismatch"]);
assert.deepEqual(await page.texts(".totals p, #health"), ["Ready", "3blocked", "1reported"]);
await page.until(".chart rect.blocked");
await look("violations");

// A new one appears unasked, and the keyboard keeps its place.
await page.press("j");
connect(proxyPort, "127.0.0.1").resume().write("CONNECT closed.test:443 HTTP/1.1\r\nHost: closed.test:443\r\n\r\n");
await page.until("a.row", (kinds) => kinds[0] === "denied");
await page.press("Enter");
const links = await page.until(".chain li.fails h3");
assert.ok(links.length === 2 && links[0].replaceAll("\\", "").includes(markup), links.join());
await look("pin-mismatch");
await page.value("document.querySelector('button').focus()");
await page.press("Enter");
await page.until("button", ([label]) => label === "Copied");
assert.match(await page.value("navigator.clipboard.readText()"), /^pingate pins accept [0-9a-f]{28}$/);

await page.press("Escape");
await page.until("a.row");
await page.press("/", ..."old");
await page.until("a.row", (kinds) => kinds.join() === "expired");
await page.press("Escape", "j", "Enter");
assert.match((await page.until(".chain li.fails h3")).join(), /^CN=Lapsed CA intermediateexpired$/);
await look("expired");

await page.press("Escape");
await page.until("a.row", (kinds) => kinds.join() === "expired");
await page.press("/", ..."zz", "Escape");
await page.until(".empty h3", ([title]) => title === "Nothing matches");
assert.match(await page.value("document.querySelector('input').value"), /^(oldzz|zzold)$/);
await look("empty");

await page.visit(`${origin}#/violations?kind=untrusted-root`);
await page.until("a.row");
await page.press("j", "Enter");
assert.deepEqual(await page.until(".chain li.fails h3"), ["CN=Stranger not an anchor"]);
await look("untrusted-root");

await page.press("2");
const standings = await page.until("td > strong");
for (const standing of ["Ready to enforce", "Enforcing would block", "Matches", "Refused: pin-mismatch", "Not seen yet"]) {
  assert.ok(standings.includes(standing), `${standing} is not among ${standings}`);
}
await look("hosts");

await page.press("3");
await page.until("tbody tr", ([first]) => /^in 5 days.*Identitypayments/.test(first));
await look("expiries");

await page.press("4");
await page.until("tbody tr", ([first]) => /^moved\.test.*downpin-mismatch/.test(first));
await look("partners");
await page.press("j", "Enter");
await page.until("h1", ([title]) => title === "moved.test down");
await page.until(".chart rect.failed");
assert.ok((await page.texts(".worst li")).includes("pin-mismatch1"));
await look("partner");
await page.press("Escape");
await page.until("h1", ([title]) => title === "Partners");

await page.visit(`${origin}#/violations/${"0".repeat(28)}`);
await page.until(".empty h3", ([title]) => title === "No violation has that id.");

assert.deepEqual(page.faults, []);
assert.deepEqual(page.requests.filter((url) => !url.startsWith(origin)), []);
await page.close();
