// The operator's lists, with hostile text in every field.

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { mkdirSync } from "node:fs";
import {
  answer,
  asOperator,
  cli,
  fill,
  follow,
  given,
  gone,
  HOSTILE,
  journey,
  press,
  row,
  see,
  withToken,
} from "./browser.js";

const page = await asOperator();
const dialog = page.getByRole("dialog").last();

/** The form stays, with what was typed, and says why. */
async function assertRefused(verb, values) {
  await fill(dialog, values);
  await press(dialog, verb);
  await dialog.getByRole("alert").waitFor();
  assert.equal(await dialog.getByLabel("Name", { exact: true }).inputValue(), values.Name);
}

async function revealed() {
  await see(page, "It is not shown again");
  const values = await page.locator(".revealed code").allInnerTexts();
  await answer(page, "Done");
  return values;
}

await journey(
  async function aProjectIsAdded() {
    mkdirSync(`${given.root}/<b>second`);
    await follow(page, "Projects");
    await press(page, "Add a project");
    await answer(page, "Add", { Path: `${given.root}/<b>second`, Label: HOSTILE });
    await see(row(page, "<b>second"), HOSTILE);
  },

  async function aUserGetsAProjectAndATokenAndIsDisabled() {
    await follow(page, "Users");
    await press(page, "Add a user");
    await assertRefused("Add", { Name: HOSTILE });
    await answer(page, "Add", { Name: "tester" });
    await press(row(page, "tester"), "Projects");
    await dialog.getByLabel(HOSTILE).check();
    await answer(page, "Save");
    await see(row(page, "tester"), HOSTILE);

    await follow(page, "Tokens");
    await press(page, "New token");
    await assertRefused("Create", { Name: HOSTILE });
    await fill(dialog, { Name: "laptop", User: "tester", Expires: "30d" });
    await press(dialog, "Create");
    const user = await withToken((await revealed())[0]);

    await follow(page, "Users");
    await press(row(page, "tester"), "Disable");
    await answer(page, "Disable");
    await see(user, "Sign in to Chamberlain");
    await user.close();
  },

  async function aHookShowsItsDeliveries() {
    await follow(page, "Hooks");
    await press(page, "New hook");
    await assertRefused("Add", { Name: HOSTILE });
    await fill(dialog, { Name: "triage", Input: '{"title": "{{body.title}}"}' });
    await press(dialog, "Add");
    const [url, secret] = await revealed();
    await follow(page, "triage");
    await see(page, "Nothing has arrived");

    const body = JSON.stringify({ title: HOSTILE });
    const signature = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
    const headers = { "x-github-event": "issues", "x-github-delivery": "1", "x-hub-signature-256": signature };
    assert.equal((await fetch(url, { method: "POST", headers, body })).status, 202);
    await see(row(page, "Succeeded"), "<script>");
  },

  async function aChannelGetsItsGrantAndATest() {
    await follow(page, "Notices");
    await press(page, "New channel");
    await dialog.getByLabel("Format").selectOption("slack");
    await assertRefused("Add", { Name: "ops", URL: given.receiver });
    await dialog.getByRole("button", { name: /^Grant http=/ }).click();
    await answer(page, "Grant");
    await see(page, "It has the grant now");
    await answer(page, "Add");
    await Promise.all([page.waitForResponse("**/control"), press(row(page, "ops"), "Test")]);
    assert.ok(!(await page.content()).includes(new URL(given.receiver).pathname));
  },

  async function aConnectorsToolIsTrusted() {
    await follow(page, "Connectors");
    await press(page, "Add a connector");
    await assertRefused("Add", { Name: HOSTILE, URL: HOSTILE });
    await answer(page, "Add", { Name: "records", URL: "", "Or a command": given.connector.replaceAll(" ", "\n") });
    await row(page, "redefine").waitFor();
    await press(row(page, "look"), "Trust");
    await answer(page, "Trust");
    await see(row(page, "look"), "Unasked");
    await press(page, "Remove");
    await answer(page, "Remove");
    await see(page, "No connectors");
  },

  async function theAuditIsFilteredAndLive() {
    await follow(page, "Audit");
    await page.getByLabel("Kind").selectOption("Changes");
    await see(page, "tester");
    await gone(page, "session.list");
    cli("token", "create", "just-now");
    await see(page, "just-now");
    await page.getByLabel("Action, such as").fill(HOSTILE);
    await see(page, "No entry matches");
  },

  async function aFamilyThatIsOffSaysHowToTurnItOn() {
    await follow(page, "Jobs");
    await see(page, 'job.list is switched off; the operator can set "jobs"');
  },
);
