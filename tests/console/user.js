// A user's work, with hostile text in every field, and what the operator and another user see of it.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import {
  answer,
  asOperator,
  fill,
  follow,
  given,
  HOSTILE,
  journey,
  press,
  row,
  see,
  seeAnswer,
  send,
  using,
  withToken,
} from "./browser.js";

const page = await withToken(given.first);
const FILE = { name: "<b>#1? 100%.html", mimeType: "text/html", buffer: Buffer.from(HOSTILE) };

await journey(
  async function aCommandAsksUnlessAllAreAllowed() {
    await follow(page, "Start your first session");
    await page.getByLabel("Project").selectOption("Personal");
    await page.getByText("More options").click();
    await fill(page, { Prompt: using("shell", { command: "echo $((6 * 7))" }), Title: HOSTILE });
    await press(page, "Start");
    await press(page, "Allow once");
    await seeAnswer(page, "RESULT 42");
    await page.getByLabel("Allow all for this prompt").check();
    await send(page, using("shell", { command: "echo $((6 * 9))" }));
    await seeAnswer(page, "RESULT 54");
  },

  async function aFileGoesUpAndComesDownWithoutRunning() {
    await follow(page, "Files");
    await press(page, "Upload");
    await page.getByRole("dialog").getByLabel("File").setInputFiles(FILE);
    await answer(page, "Upload");
    const [download] = await Promise.all([page.waitForEvent("download"), press(row(page, FILE.name), "Download")]);
    assert.equal(await readFile(await download.path(), "utf8"), HOSTILE);
  },

  async function anotherUserFindsNothing() {
    const other = await withToken(given.second);
    await see(other, "Start your first session");
    await other.goto(page.url());
    await see(other, "There is no session");
    await other.close();
  },

  async function aTaskIsMadeRunAndChanged() {
    await follow(page, "Schedules");
    await follow(page, "New task");
    await fill(page, { Name: HOSTILE, Prompt: HOSTILE, Time: HOSTILE });
    await see(page.locator(".block"), "<script>");
    await page.getByLabel("Repeats").selectOption("Cron");
    await fill(page, { Cron: "15 3 1 1 *" });
    await see(page, "-01-01 03:15");
    await press(page, "Create");
    await press(page, "Run now");
    await see(row(page, "Success"), HOSTILE);

    await follow(page, "Edit");
    await page.getByLabel("Repeats").selectOption("Weekly");
    await page.getByLabel("Fri").check();
    await press(page, "Save");
    await see(page, "Mon, Fri at 09:00");
    await page.locator(".strip a").click();
    await seeAnswer(page, "ECHO");
  },

  async function aMemoryIsKeptAndDeleted() {
    await follow(page, "Memories");
    await press(page, "New memory");
    await answer(page, "Save", { Title: HOSTILE, Text: HOSTILE });
    await press(row(page, HOSTILE), "Open");
    assert.equal(await page.getByLabel("Text").inputValue(), HOSTILE);
    await answer(page, "Cancel");
    await press(page, "Delete");
    await answer(page, "Delete");
    await see(page, "No memories");
  },

  async function aJobReports() {
    await follow(page, "Jobs");
    await press(page, "New job");
    const report = using("openchamber", { action: "job.complete", parameters: { report: `Found ${HOSTILE}` } });
    await answer(page, "Submit", { Prompt: report });
    await see(page.locator(".markdown"), "<script>alert(2)</script>");
  },

  async function aSkillCountsOnceTheOperatorApprovesIt() {
    await follow(page, "Skills");
    await press(page, "New skill");
    await answer(page, "Propose", { Name: "markup", Description: HOSTILE, Instructions: HOSTILE });
    await page.reload();
    await see(page, "No skills");

    const operator = await asOperator();
    await operator.goto("/proposals");
    await see(operator, `+${HOSTILE}`);
    await press(operator, "Approve");
    await see(operator, "No proposals wait");
    await operator.goto("/admin/usage");
    await see(operator.locator("section", { hasText: "Scheduled runs" }), "first");
    await page.goto("/skills/markup");
    await see(page.locator(".markdown"), "<script>alert(2)</script>");
  },

  async function signingOutTakesTheDraftsAlong() {
    await follow(page, "New session");
    await fill(page, { Prompt: "Something private" });
    await press(page, "Sign out");
    await see(page, "Sign in to Chamberlain");
    assert.equal(await page.evaluate(() => localStorage.length), 0);
  },
);
