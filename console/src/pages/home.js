// What needs me now: requests, failed runs, and what is running. With no session yet, the way to a first one.

import { isUser, loadMe, scopes } from "../lib/account.js";
import { call, path, queryOf } from "../lib/api.js";
import { html } from "../lib/html.js";
import { shared, useLoad } from "../lib/load.js";
import { Empty, Page, Section, Status, Time, table, toneOf } from "../ui/basics.js";
import { loaded } from "../ui/problem.js";
import { NoProject } from "../ui/project.js";
import { Request } from "../ui/requests.js";
import { sessionLink, sessionTable } from "../ui/session-table.js";

const REFRESH_MS = 5000;
const RUNS_REFRESH_MS = 30_000;
/** Each row costs the server a look at its last turn. */
const MAX_OPEN = 30;
const RECENT = 12;

const reloadMe = shared(loadMe);

/** One call of a user's reaches one scope. @param {string} action @param {object} input @param {object} [operators] */
async function everywhere(action, input, operators) {
  // Their memberships may have changed.
  if (isUser()) await reloadMe();
  const inputs = isUser() ? scopes().map(({ id }) => ({ projectId: id })) : [operators];
  return Promise.all(inputs.map((scope) => call(action, { ...input, ...scope })));
}

/** @param {object} filter @returns {Promise<SessionRow[]>} */
async function sessions(filter) {
  const lists = await everywhere("session.list", { withStatus: true, ...filter }, { allDirectories: true });
  /** @type {SessionRow[]} */
  const rows = lists.flatMap((list) => list.sessions);
  return rows.filter((row) => !row.parentID).sort((first, second) => second.time.updated - first.time.updated);
}

/** @param {string} status */
const sessionsThatAre = (status) => sessions({ status, since: "7d", limit: MAX_OPEN });

/** They are read together, so that each refresh asks once who is signed in. */
async function sessionLists() {
  const [newest, waiting, busy] = await Promise.all([
    sessions({ limit: RECENT }),
    sessionsThatAre("waiting"),
    sessionsThatAre("busy"),
  ]);
  return { newest, waiting, busy };
}

/** @returns {Promise<Run[]>} */
async function failedRuns() {
  const lists = await everywhere("schedule.runs", { since: "24h" });
  return lists.flatMap((list) => list.runs).filter((run) => toneOf(run.status) === "bad");
}

/** @param {SessionRow[]} waiting */
function requestsOf(waiting) {
  // A session also shows the requests of those that it waits on.
  const byId = new Map(waiting.flatMap((row) => (row.status?.requests ?? []).map((one) => [one.id, { row, one }])));
  if (byId.size === 0) return html`<p class="muted">No agent is waiting for you.</p>`;
  const cards = [...byId.values()].map(
    ({ row, one }) => html`<${Request} key=${one.id} request=${one}><h3>${sessionLink(row)}</h3><//>`,
  );
  return html`<div class="stack">${cards}</div>`;
}

/** @param {Run[]} runs */
function runTable(runs) {
  const task = (/** @type {Run} */ run) =>
    html`<a href=${path`/schedules/${run.taskId ?? ""}` + queryOf({ project: run.projectId })}>${run.taskName}</a>`;
  return table({
    rows: runs,
    empty: html`<p class="muted">None in the last day.</p>`,
    columns: [
      ["Task", task],
      ["Outcome", (run) => html`<${Status} status=${run.status} />`],
      ["Reason", (run) => run.reason, "wide"],
      ["When", (run) => html`<${Time} at=${run.startedAt ?? run.scheduledFor} />`, "number"],
    ],
  });
}

/** @param {SessionRow[]} rows */
const runningTable = (rows) => sessionTable(rows, html`<p class="muted">Nothing is running.</p>`);

/** @param {SessionRow[]} rows */
function recentTable(rows) {
  const others = rows.filter((row) => row.status?.type !== "busy" && row.status?.type !== "waiting");
  return sessionTable(others, html`<p class="muted">None has ended yet.</p>`);
}

function Welcome() {
  if (scopes().length === 0) return html`<${NoProject} />`;
  return html`
    <${Empty} title="Welcome to Chamberlain">
      <p>A session is a conversation with an agent. Give one a task, and watch it work.</p>
      <a class="button primary" href="/sessions/new">Start your first session</a>
    <//>`;
}

export function Home() {
  const lists = useLoad(sessionLists, [], REFRESH_MS);
  const failed = useLoad(failedRuns, [], RUNS_REFRESH_MS);
  const isFirstVisit = lists.value?.newest.length === 0 && !failed.value?.length;
  if (isFirstVisit) return html`<${Page} title="Home"><${Welcome} /><//>`;

  return html`
    <${Page} title="Home">
      <${Section} title="Needs you">${loaded(lists, ({ waiting }) => requestsOf(waiting))}<//>
      <${Section} title="Failed runs">${loaded(failed, runTable)}<//>
      <${Section} title="Running">${loaded(lists, ({ busy }) => runningTable(busy))}<//>
      <${Section} title="Recent" tools=${html`<a href="/sessions">All sessions</a>`}>
        ${loaded(lists, ({ newest }) => recentTable(newest))}
      <//>
    <//>`;
}
