// Visits every page of the showcase by its address, at both widths, in light and in dark.
// With `given.pictures`, a screenshot of each goes into that folder.

import assert from "node:assert/strict";
import { ROUTES } from "../../console/src/routes.js";
import { asOperator, assertUsable, cli, DESKTOP, given, journey, PHONE, see, settled, withToken } from "./browser.js";

const listed = (...words) => JSON.parse(cli(...words, "--json"));
const task = listed("schedule", "list").tasks.find(({ name }) => name === "Check the dependencies").id;
const job = listed("job", "list").jobs[0].jobId;
const { operator: session, user: usersSession } = given.sessions;

/** Each address, with something that its page must show. */
const OPERATORS = {
  "/": "git push origin",
  "/sessions": "Back off between retries",
  "/sessions/new": "Prompt",
  [`/sessions/${session}`]: "clients that failed together",
  [`/sessions/${session}/changes`]: "+const MAX_DELAY_MS",
  [`/sessions/${session}/cost`]: "team/chat",
  "/schedules": "Daily at 06:00",
  "/schedules/new": /\d{4}-\d\d-\d\d 09:00/,
  [`/schedules/${task}`]: "Nothing has changed",
  [`/schedules/${task}/edit`]: "Next times",
  "/jobs": "Completed",
  [`/jobs/${job}`]: "In one place",
  "/memories": "Releases leave on Fridays",
  "/memories/learned": "Nothing was learned yet",
  "/skills": "release-notes",
  "/skills/release-notes": "since the last tag",
  "/proposals": "breaking changes first",
  "/notices": "run.failed",
  "/actions": "digest",
  "/actions/session/create": "Prompt",
  "/admin/components": "digest",
  "/admin/components/digest": "opencode.read",
  "/admin/install": "From a file",
  "/admin/projects": "/app",
  "/admin/users": "analyst",
  "/admin/tokens": "session.*",
  "/admin/hooks": "pull-requests",
  "/admin/hooks/pull-requests": "Succeeded",
  "/admin/connectors": "get-sum",
  "/admin/audit": "session.",
  "/admin/usage": "developer",
  "/admin/health": "Database",
  "/no/such/page": "No such page",
};
const USERS = {
  "/": "wc -l totals.csv",
  "/sessions": "Orders by month",
  "/sessions/new": "Approval",
  [`/sessions/${usersSession}`]: "Orders rose",
  [`/sessions/${usersSession}/files`]: "totals.csv",
  [`/sessions/${session}`]: /no.* session/i,
  "/schedules": "No tasks yet",
  "/jobs": "No jobs yet",
  "/memories": "No memories",
  "/proposals": "Withdraw",
  "/notices": "No channels",
  "/actions": "workspace",
  "/admin/tokens": "Only the operator sees this",
};
const LOOKS = [
  ["light", DESKTOP],
  ["dark", PHONE],
];

async function visit(page, who, pages) {
  for (const [index, [address, shown]] of Object.entries(pages).entries()) {
    await page.goto(address);
    for (const [colorScheme, viewport] of LOOKS) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize(viewport);
      await see(page.getByRole("main"), shown);
      await settled(page);
      if (given.pictures) await page.screenshot({ path: `${given.pictures}/${colorScheme}-${who}-${index}.png` });
      await assertUsable(page);
    }
  }
}

await journey(
  function noPageIsLeftOut() {
    const addresses = Object.keys(OPERATORS);
    const isVisited = ({ pattern }) => addresses.some((one) => one.match(`^${pattern.replace(/:\w+/g, "[^/]+")}$`));
    assert.deepEqual(
      ROUTES.filter((route) => !isVisited(route)),
      [],
    );
  },
  async function operatorsPages() {
    await visit(await asOperator(), "operator", OPERATORS);
  },
  async function usersPages() {
    await visit(await withToken(given.token), "user", USERS);
  },
);
