// The three ways in, what the cookie is worth, and each way in which a sign-in ends.

import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { assertUsable, cli, fill, follow, given, HOSTILE, journey, open, press, see, withToken } from "./browser.js";

/** The issuer's tokens last 25 s, and are renewed 10 s before that. */
const RENEWAL_DUE_MS = 16_000;

async function passOf(page) {
  const [{ name, value }] = await page.context().cookies(`${given.url}/api`);
  const csrf = await page.evaluate(() => localStorage.getItem("chamberlain/csrf"));
  return { cookie: `${name}=${value}`, "x-chamberlain-csrf": csrf };
}

async function statusOf(route, headers) {
  const body = JSON.stringify({ action: "projects.list" });
  return (await fetch(given.url + route, { method: "POST", headers, body })).status;
}

const statusOfCall = (headers) => statusOf("/api/openchamber/control", headers);

async function steerIssuer(control, input = {}) {
  return (await fetch(`${given.issuer}/control/${control}`, { method: "POST", body: JSON.stringify(input) })).json();
}

const link = cli("console", "-q");
const operator = await open();

await journey(
  async function thePageHasAStrictPolicyAndProgramsStillGetJson() {
    const response = await operator.goto("/sessions");
    const policy = response.headers()["content-security-policy"];
    assert.match(policy, /default-src 'none'; script-src 'self';/);
    assert.doesNotMatch(policy, /unsafe/);
    await see(operator, "Sign in with your organisation");
    await assertUsable(operator);
    assert.equal((await (await fetch(`${given.url}/sessions`)).json()).code, "not-found");
  },

  async function aLinkWorksOnce() {
    await operator.goto(link);
    await see(operator, "Start your first session");
    assert.equal(operator.url(), `${given.url}/`);
    const other = await open();
    await other.goto(link);
    await see(other, "This link has been used");
  },

  async function theCookieAloneIsWorthNothing() {
    const [cookie] = await operator.context().cookies(`${given.url}/api`);
    assert.deepEqual([cookie.httpOnly, cookie.sameSite], [true, "Strict"]);
    const pass = await passOf(operator);
    assert.equal(await statusOfCall(pass), 200);
    assert.equal(await statusOfCall({ cookie: pass.cookie }), 401);
    assert.equal(await statusOfCall({ ...pass, "x-chamberlain-csrf": "guessed" }), 401);
    assert.equal(await statusOfCall({ ...pass, origin: "https://evil.invalid" }), 403);
    assert.equal(await statusOf("/api/console/links", pass), 401);
  },

  async function someoneElsesLinkDoesNotGoUnnoticed() {
    const page = await withToken(cli("token", "create", "visitor", "-q"));
    const pass = await passOf(page);
    await page.goto(cli("console", "-q"));
    await see(page, "This link has signed you in as Operator");
    assert.equal(await statusOfCall(pass), 401);
    await page.close();
  },

  async function signingOutEndsItOnTheServer() {
    const pass = await passOf(operator);
    await press(operator, "Sign out");
    await see(operator, "Sign in to Chamberlain");
    assert.equal(await statusOfCall(pass), 401);
  },

  async function aWrongTokenIsExplained() {
    for (const [typed, said] of [
      [HOSTILE, "one word"],
      ["chamberlain_wrong", "is unknown"],
    ]) {
      await fill(operator, { Token: typed });
      await press(operator, "Sign in");
      await see(operator, said);
    }
  },

  async function revokingTheTokenEndsIt() {
    const token = cli("token", "create", "laptop", "-q");
    const page = await withToken(` ${token} `);
    assert.ok(!(await page.evaluate(() => JSON.stringify({ ...localStorage, ...sessionStorage }))).includes(token));
    assert.equal(await page.getByRole("link", { name: "Tokens" }).count(), 0);
    cli("token", "revoke", "laptop");
    await see(page, "Sign in to Chamberlain");
  },

  async function theIssuerSignsInAndRenews() {
    const claims = { email: "developer@example.com", groups: ["developers"] };
    await steerIssuer("sitAtBrowser", { subject: "one", claims });
    const page = await open();
    await page.goto("/schedules");
    await press(page, "Sign in with your organisation");
    await see(page, "No tasks yet");
    await see(page, "developer");
    assert.equal(page.url(), `${given.url}/schedules`);
    assert.match((await steerIssuer("requests")).join(), /code_challenge_method=S256/);

    await pause(RENEWAL_DUE_MS);
    await follow(page, "Sessions");
    await see(page, "No sessions here yet");
    assert.ok((await steerIssuer("requests")).filter((path) => path === "/token").length >= 2);
  },

  async function anAnswerThatThisBrowserDidNotAskForIsRefused() {
    const page = await open();
    await page.goto("/signed-in?code=stolen&state=guessed");
    await see(page, "was not begun here");
  },
);
