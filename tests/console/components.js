// A stranger's component: its install, its forms, its access and its set-up.

import assert from "node:assert/strict";
import {
  answer,
  asOperator,
  assertUsable,
  fill,
  follow,
  given,
  gone,
  HOSTILE,
  journey,
  press,
  row,
  see,
} from "./browser.js";

const SECRET = "a-secret-for-nobody";
const page = await asOperator();

async function review(file) {
  await page.goto("/admin/install");
  await page.getByLabel("From a file").setInputFiles(file);
  await press(page, "Review");
}

async function install(name) {
  await press(page, "Install with this access");
  await page.getByRole("heading", { name, exact: true }).waitFor();
}

async function run(action, values) {
  await page.goto(`/actions/${action}`);
  await fill(page, values);
  await press(page, "Run");
  await answer(page, "Run");
}

await journey(
  async function whatIsNoComponentIsRefused() {
    await review({ name: "notes.wasm", mimeType: "application/wasm", buffer: Buffer.from(HOSTILE) });
    await see(page.getByRole("alert"), /component|WebAssembly/);
  },

  async function anUpgradeShowsWhatItAddsAndIsRolledBack() {
    await review(given.rogue);
    await see(page.getByRole("listitem"), "read sessions");
    await assertUsable(page);
    await install("rogue");

    await review(given.upgrade);
    await see(page.getByRole("listitem"), "model preferences");
    assert.equal(await page.getByRole("listitem").count(), 1);
    await install("rogue");
    await press(page, "Roll back");
    await answer(page, "Roll back");
    await gone(page, "model preferences");
  },

  async function aDenialOffersItsGrant() {
    await press(row(page, "storage"), "Revoke");
    await answer(page, "Revoke");
    await see(row(page, "storage"), "Not granted");
    await run("rogue/do", { What: "put", With: HOSTILE });
    await press(page, "Grant storage…");
    await answer(page, "Grant");
    await see(page, "It has the grant now");
    await run("rogue/do", { What: "put", With: HOSTILE });
    await page.getByRole("heading", { name: "Result" }).waitFor();
    await run("rogue/do", { What: "keys" });
    await see(page, "<script>alert(2)</script>");
  },

  async function aLimitHoldsAndTheLogIsShown() {
    await run("rogue/do", { What: "hoard" });
    await page.getByRole("heading", { name: "Result" }).waitFor();
    await page.goto("/admin/components/rogue");
    await see(page, "the hoard is whole");
    await press(row(page, "memory-mib"), "Set");
    await answer(page, "Save", { Value: "16" });
    await run("rogue/do", { What: "hoard" });
    await see(page.getByRole("alert"), /memory/);
  },

  async function configIsShownAndASecretNeverIs() {
    await review(given.rich);
    await install("rich");
    await see(row(page, "Where to report"), "Needs a value");
    await press(row(page, "Where to report"), "Set");
    await answer(page, "Save", { Value: HOSTILE });
    await see(page, HOSTILE);
    await press(row(page, "The receiver's token"), "Set");
    await answer(page, "Save", { Value: SECRET });
    await see(row(page, "The receiver's token"), "localhost");
    const [details] = await Promise.all([page.waitForResponse("**/api/admin/components/rich"), page.reload()]);
    assert.ok(!(await details.text()).includes(SECRET));
  },

  async function aFormTakesStructuresAndShowsAttachments() {
    await page.goto("/actions/rich/order");
    await fill(page, { Lines: "[{" });
    await press(page, "Run");
    await see(page, "Lines is not JSON");
    await run("rich/order", { Lines: '[{"item": "rope", "count": 2}]', Delivery: "collected" });
    await see(page, '"item": "rope"');

    await run("rich/files", { Name: "page.html" });
    await page.waitForFunction(() => document.querySelector("img.capture")?.naturalWidth === 1);
    const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download page.html")]);
    assert.equal(download.suggestedFilename(), "page.html");
  },

  async function aResultHasItsDeclaredView() {
    await page.goto("/actions/projects/list");
    await press(page, "Run");
    await row(page, "app").waitFor();
  },

  async function aRemovedComponentIsGone() {
    await page.goto("/admin/components/rich");
    await press(page.locator(".page-header"), "Remove");
    await answer(page, "Remove");
    await see(page, "rogue");
    await gone(page, "Takes and gives more than text");
    await follow(page, "Actions");
    await page.getByLabel("Search actions").fill("rich");
    await see(page, "No action matches");
  },
);
