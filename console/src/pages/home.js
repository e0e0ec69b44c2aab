// What needs me now: requests, failed runs, and what is running. With no session yet, the way to a first one.

import { isUser, scopes } from "../lib/account.js";
import { call, path, queryOf } from "../lib/api.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { Empty, Page, Section, Status, Time, table, toneOf } from "../ui/basics.js";
import { loaded } from "../ui/problem.js";
import { NoProject } from "../ui/project.js";
import { Request } from "../ui/requests.js";
import { sessionLink, sessionTable } from "../ui/session-table.js";

const REFRESH_MS = 5000;
const RUNS_REFRESH_MS = 30_000;
/** Each of these rows costs the server a look at its last turn. */
const NEWEST = 30;
const RECENT = 8;

/** One call of a user's reaches one scope. @param {string} action @param {object} input @param {object} [operators] */
function everywhere(action, input, operators) {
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

function Welcome() {
  if (scopes().length === 0) return html`<${NoProject} />`;
  return html`
    <${Empty} title="Welcome to Chamberlain">
      <p>A session is a conversation with an agent. Give one a task, and watch it work.</p>
      <a class="button primary" href="/sessions/new">Start your first session</a>
    <//>`;
}

export function Home() {
  const newest = useLoad(() => sessions({ limit: NEWEST }), [], REFRESH_MS);
  const waiting = useLoad(() => sessions({ status: "waiting", since: "7d", limit: NEWEST }), [], REFRESH_MS);
  const failed = useLoad(failedRuns, [], RUNS_REFRESH_MS);
  const isFirstVisit = newest.value?.length === 0 && !failed.value?.length;
  if (isFirstVisit) return html`<${Page} title="Home"><${Welcome} /><//>`;

  /** @param {SessionRow[]} rows @param {string[]} types */
  const having = (rows, ...types) => rows.filter((row) => types.includes(row.status?.type ?? ""));
  const work = (/** @type {SessionRow[]} */ rows) => html`
    <${Section} title="Running">
      ${sessionTable(having(rows, "busy", "retry"), html`<p class="muted">Nothing is running.</p>`)}
    <//>
    <${Section} title="Recent" tools=${html`<a href="/sessions">All sessions</a>`}>
      ${sessionTable(having(rows, "idle", "unknown").slice(0, RECENT), html`<p class="muted">None has ended yet.</p>`)}
    <//>`;
  return html`
    <${Page} title="Home">
      <${Section} title="Needs you">${loaded(waiting, requestsOf)}<//>
      <${Section} title="Failed runs">${loaded(failed, runTable)}<//>
      ${loaded(newest, work)}
    <//>`;
}
