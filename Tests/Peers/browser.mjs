// Drives headless Chromium over the DevTools pipe. It resolves no name, so it reaches only what a test gives it.
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export async function openBrowser() {
  const chromium = spawn("chromium", [
    "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--remote-debugging-pipe",
    `--user-data-dir=${resolve("profile")}`, "--no-first-run", "--no-proxy-server", "--hide-scrollbars",
    "--disable-background-networking", "--disable-component-update", "--disable-extensions",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "about:blank",
  ], { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });
  process.on("exit", () => chromium.kill());

  const waiting = new Map();
  const faults = [];
  const requests = [];
  let [unread, lastId, sessionId] = ["", 0, undefined];
  chromium.stdio[4].setEncoding("utf8").on("data", (text) => {
    const messages = (unread + text).split("\0");
    unread = messages.pop();
    for (const { id, result, error, method, params } of messages.map((message) => JSON.parse(message))) {
      if (id) waiting.get(id)(error, result);
      if (method === "Network.requestWillBeSent") requests.push(params.request.url);
      if (method === "Runtime.exceptionThrown" || method === "Page.javascriptDialogOpening") faults.push(params);
      if (method === "Log.entryAdded" && params.entry.source === "security") faults.push(params);
    }
  });
  const send = (method, params = {}) => new Promise((succeed, fail) => {
    waiting.set(++lastId, (error, result) => (error ? fail(new Error(`${method}: ${error.message}`)) : succeed(result)));
    chromium.stdio[3].write(`${JSON.stringify({ id: lastId, sessionId, method, params })}\0`);
  });

  const { targetId } = await send("Target.createTarget", { url: "about:blank" });
  await send("Browser.grantPermissions", { permissions: ["clipboardReadWrite", "clipboardSanitizedWrite"] });
  ({ sessionId } = await send("Target.attachToTarget", { targetId, flatten: true }));
  for (const domain of ["Page", "Runtime", "Log", "Network"]) await send(`${domain}.enable`);
  await send("Emulation.setFocusEmulationEnabled", { enabled: true });

  const page = {
    faults,
    requests,
    visit: (url) => send("Page.navigate", { url }),
    resize: (width, height) => send("Emulation.setDeviceMetricsOverride", { width, height, deviceScaleFactor: 1, mobile: false }),
    prefer: (value) => send("Emulation.setEmulatedMedia", { features: [{ name: "prefers-color-scheme", value }] }),
    value: async (expression) =>
      (await send("Runtime.evaluate", { expression, returnByValue: true, awaitPromise: true })).result.value,
    texts: (selector) => page.value(`[...document.querySelectorAll(${JSON.stringify(selector)})].map((node) => node.textContent)`),
    /** Waits until the texts of what a selector finds satisfy `holds`, and returns them. */
    async until(selector, holds = (texts) => texts.length > 0) {
      for (let attempt = 0; attempt < 600; attempt += 1) {
        const texts = (await page.texts(selector)) ?? [];
        if (holds(texts)) return texts;
        await sleep(50);
      }
      throw new Error(`gave up on ${selector}: ${await page.texts("body")} ${JSON.stringify(faults)}`);
    },
    async press(...keys) {
      for (const key of keys) {
        const text = key === "Enter" ? "\r" : key.length === 1 ? key : undefined;
        const windowsVirtualKeyCode = { Enter: 13, Tab: 9 }[key];
        await send("Input.dispatchKeyEvent", { type: "keyDown", key, text, windowsVirtualKeyCode });
        await send("Input.dispatchKeyEvent", { type: "keyUp", key, windowsVirtualKeyCode });
      }
    },
    screenshot: async (file) => writeFileSync(file, (await send("Page.captureScreenshot")).data, "base64"),
    async close() {
      sessionId = undefined;
      send("Browser.close");
      await new Promise((done) => chromium.on("exit", done));
    },
  };
  await page.resize(1280, 800);
  return page;
}
