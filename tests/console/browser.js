// What the console's tests share. Every page that is opened here fails its test if it throws, breaks its policy, opens
// an alert, or asks anything of another origin.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import AxeBuilder from "@axe-core/playwright";
import { chromium } from "playwright-core";

/** What `Server::in_browser` was given, with `url`, `binary` and `root`. */
export const given = JSON.parse(process.argv[2]);

export const DESKTOP = { width: 1280, height: 800 };
export const PHONE = { width: 375, height: 740 };

/** If a page took it for markup, it would no longer be found as text. */
export const HOSTILE = `<img src=x onerror=alert(1)><script>alert(2)</script>"'&lt;`;

/** Turns on a busy machine are slow. */
const STEP_TIMEOUT_MS = 60_000;

const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
});
const faults = [];
const pages = [];

export const cli = (...words) => execFileSync(given.binary, words, { encoding: "utf8", stdio: "pipe" }).trim();

/** A page in a browser profile of its own. */
export async function open(options = {}) {
  const context = await browser.newContext({ baseURL: given.url, viewport: DESKTOP, locale: "en-GB", ...options });
  context.setDefaultTimeout(STEP_TIMEOUT_MS);
  const page = await context.newPage();
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (line) => /Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("dialog", (dialog) => faults.push(`an alert: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => {
    const isOurs = [given.url, given.issuer].includes(new URL(request.url()).origin);
    if (!isOurs) faults.push(`a request to ${request.url()}`);
  });
  pages.push(page);
  return page;
}

export const see = (page, text) => page.getByText(text).filter({ visible: true }).first().waitFor();
export const gone = (page, text) => page.getByText(text).filter({ visible: true }).first().waitFor({ state: "hidden" });
export const press = (within, name) => within.getByRole("button", { name, exact: true }).click();
export const follow = (within, name) => within.getByRole("link", { name, exact: true }).first().click();
export const row = (page, text) => page.getByRole("row").filter({ hasText: text });

/** `values` are by label. */
export async function fill(within, values) {
  for (const [label, value] of Object.entries(values)) {
    await within.getByLabel(new RegExp(`^${label}( optional)?$`)).fill(value);
  }
}

/** Fills the open dialog, presses its button, and waits for it to close. */
export async function answer(page, verb, values = {}) {
  const has = page.getByRole("button", { name: verb, exact: true });
  const dialog = page.getByRole("dialog").filter({ has }).last();
  await fill(dialog, values);
  const element = await dialog.elementHandle();
  await press(dialog, verb);
  await element.waitForElementState("hidden");
}

export async function asOperator(options) {
  const page = await open(options);
  await page.goto(cli("console", "-q"));
  await page.getByRole("heading", { name: "Home" }).waitFor();
  return page;
}

export async function withToken(token, options) {
  const page = await open(options);
  await page.goto("/");
  await fill(page, { Token: token });
  await press(page, "Sign in");
  await page.getByRole("heading", { name: "Home" }).waitFor();
  return page;
}

/** A prompt that makes the scripted model call a tool. */
export const using = (tool, input) => `CALL ${tool} ${JSON.stringify(input)}`;

export async function send(page, prompt, verb = "Send") {
  await page.getByRole("button", { name: verb, exact: true }).waitFor();
  await page.getByLabel("Prompt", { exact: true }).fill(prompt);
  await press(page, verb);
  await page.waitForFunction(() => document.querySelector("textarea").value === "");
}

export const seeAnswer = (page, text) => see(page.locator(".answer"), text);

/** Waits until nothing on the page is loading. */
export async function settled(page) {
  await page.locator("h1").waitFor();
  await page.locator(".loading").first().waitFor({ state: "detached" });
}

/** axe-core finds nothing serious, and nothing sticks out at the side. */
export async function assertUsable(page) {
  const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  const found = serious.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
  assert.deepEqual(found, [], `${page.url()}\n${found.join("\n")}`);
  const excess = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  assert.ok(excess <= 0, `${page.url()} is ${excess} pixels too wide`);
}

/** Runs the steps in turn, and closes the browser. A failure shows what the pages said. */
export async function journey(...steps) {
  try {
    for (const step of steps) {
      await step();
      assert.deepEqual(faults, [], `in ${step.name}`);
    }
  } catch (error) {
    for (const page of pages.filter((shown) => !shown.isClosed())) {
      console.error(`--- ${page.url()}\n${(await page.locator("body").innerText()).slice(0, 3000)}`);
    }
    console.error(faults.join("\n"));
    throw error;
  } finally {
    await browser.close();
  }
}
