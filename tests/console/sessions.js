// An operator's first visit, and all that can be done with a session.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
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
  seeAnswer,
  send,
  using,
} from "./browser.js";

const page = await asOperator();
const prompt = page.getByLabel("Prompt", { exact: true });
const shell = (command) => using(given.shellTool, { command, description: "test" });
const idle = () => page.getByRole("button", { name: "Send", exact: true }).waitFor();
const answers = async () => (await page.locator(".answer").allInnerTexts()).join("\n");

/** Its command runs until the function that is returned is called. */
async function beginHeldTurn(name) {
  const gate = `${given.root}/${name}`;
  await send(page, shell(`until [ -e ${gate} ]; do sleep 0.1; done`));
  await see(page.locator(".tool", { hasText: gate }), "Running");
  return () => writeFileSync(gate, "");
}

const MARKDOWN = [
  `**Bold** ${HOSTILE}`,
  "[script](javascript:alert(3)) [site](https://example.com) ![pixel](https://evil.invalid/pixel.png)",
  "```\n</code></pre><b>code</b>\n```",
].join("\n\n");

await journey(
  async function aFirstVisitLeadsToAFirstSession() {
    await follow(page, "Add a project");
    await press(page, "Add a project");
    await answer(page, "Add", { Path: `${given.root}/app` });
    await follow(page, "Home");
    await follow(page, "Start your first session");
    await fill(page, { Prompt: "Hello" });
    await page.reload();
    await page.getByLabel("Model").selectOption("scripted/echo");
    await press(page, "Start");
    await seeAnswer(page, "ECHO Hello");
  },

  async function markdownIsShownAndMarkupIsNot() {
    await send(page, `SAY ${JSON.stringify(MARKDOWN)}`);
    await seeAnswer(page, "<script>alert(2)</script>");
    await idle();
    const shown = page.locator(".answer").last();
    assert.equal(await shown.locator("strong").innerText(), "Bold");
    assert.equal(await shown.locator("pre").innerText(), "</code></pre><b>code</b>");
    const links = await shown.locator("a").evaluateAll((all) => all.map((link) => link.href));
    assert.deepEqual(links, ["https://example.com/", "https://evil.invalid/pixel.png"]);
    assert.equal(await page.locator("main :is(img, script, b)").count(), 0);
  },

  async function aReloadAndADroppedConnectionLoseNothing() {
    await send(page, "DRIP 80 100");
    await seeAnswer(page, "w3");
    await prompt.fill("Half a thought");
    await page.reload();
    await seeAnswer(page, "w0 w1 w2 w3");
    assert.equal(await prompt.inputValue(), "Half a thought");

    await page.context().setOffline(true);
    await page.evaluate(() => window.stop());
    await see(page, "cannot be reached");
    await prompt.press("Control+Enter");
    await see(page.locator(".composer"), "cannot be reached");
    assert.equal(await prompt.inputValue(), "Half a thought");
    await page.context().setOffline(false);
    await seeAnswer(page, "w79");
    await idle();
    assert.deepEqual(
      (await answers()).match(/\bw\d+/g),
      Array.from({ length: 80 }, (_, index) => `w${index}`),
    );
    await prompt.press("Control+Enter");
    await seeAnswer(page, "ECHO Half a thought");
  },

  async function aRequestIsAnsweredInPlace() {
    await send(page, shell("echo asked '<b>\u202e' > note.txt"));
    await see(page.locator(".request"), "<b>\\u{202e}");
    await assertUsable(page);
    await press(page, "Allow once");
    await seeAnswer(page, "RESULT");
    await idle();
    await page.locator(".tool summary").last().click();
    await see(page.locator(".tool pre"), '"command"');
  },

  async function aQuestionIsAnsweredFromHome() {
    const options = [HOSTILE, "Blue"].map((label) => ({ label, description: "a colour" }));
    await send(page, using("question", { questions: [{ question: "Which colour?", header: "Colour", options }] }));
    await follow(page, "Home");
    await see(page, HOSTILE);
    await press(page, "Blue");
    await see(page, "No agent is waiting for you");
    await page.goBack();
    await seeAnswer(page, /RESULT.*Blue/s);
  },

  async function aCaptureIsShown() {
    await send(page, using("openchamber_web", { action: "capture", parameters: { url: given.site } }));
    await page.waitForFunction(() => document.querySelector("img.capture")?.naturalWidth > 100);
    await idle();
  },

  async function aTurnIsSteered() {
    const release = await beginHeldTurn("steered");
    await send(page, "Turn left", "Steer");
    release();
    // The model got it together with the command's output.
    await seeAnswer(page, /ECHO .*no output.*Turn left/s);
  },

  async function aQueuedPromptGetsItsOwnTurn() {
    const release = await beginHeldTurn("queued");
    await prompt.fill("And then this");
    await press(page, "Queue");
    await see(page, /^Waiting (for the agent|to be sent)/);
    release();
    await seeAnswer(page, /^ECHO And then this/);
  },

  async function aStopLosesNoText() {
    await beginHeldTurn("stopped");
    await send(page, "Never read", "Steer");
    await page.reload();
    await press(page, "Stop");
    await idle();
    await see(page.locator(".prompt"), "Never read");
  },

  async function itsChangesAndItsCostAreShown() {
    await follow(page, "Changes");
    await see(page, "+asked <b>\\u{202e}");
    await follow(page, "Cost");
    await row(page, "scripted/echo").waitFor();
  },

  async function itIsRenamedAndForkedByKeyboard() {
    await page.getByRole("button", { name: "Rename" }).press("Enter");
    await page.keyboard.press("Control+a");
    await page.keyboard.type(HOSTILE);
    await assertUsable(page);
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: HOSTILE }).waitFor();

    const original = page.url();
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await page.waitForURL((url) => !original.startsWith(url.href));
    await seeAnswer(page, "ECHO Hello");
    await press(page, "Rename");
    await answer(page, "Save", { Title: "The fork" });
  },

  async function itIsArchivedFoundAndDeleted() {
    await press(page, "Archive");
    await see(page, "Archived");
    await follow(page, "Sessions");
    await see(page, HOSTILE);
    await gone(page, "The fork");
    await page.getByLabel("Search titles").fill("fork");
    await see(page, "No session matches");
    await page.getByLabel("Status").selectOption("archived");
    await page.reload();
    await follow(page, "The fork");

    await press(page, "Delete");
    await page.keyboard.press("Enter");
    await page.reload();
    await press(page, "Delete");
    await answer(page, "Delete");
    await page.getByLabel("Status").selectOption("archived");
    await see(page, "No session matches");
  },
);
