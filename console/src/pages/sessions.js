// All sessions, a page at a time, with search and filters.

import { isUser } from "../lib/account.js";
import { call } from "../lib/api.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { useQuery } from "../lib/router.js";
import { Empty, Page, Select } from "../ui/basics.js";
import { Pager } from "../ui/pager.js";
import { loaded } from "../ui/problem.js";
import { projectChoices, useProject } from "../ui/project.js";
import { Search } from "../ui/search.js";
import { sessionTable } from "../ui/session-table.js";

const PAGE = 50;
const REFRESH_MS = 10_000;

/** @type {[string, string][]} */
const FILTERS = [
  ["", "Any status"],
  ["waiting", "Needs you"],
  ["busy", "Running"],
  ["idle", "Idle"],
  ["archived", "Archived"],
];

export function Sessions() {
  const [query] = useQuery("query");
  const [status, setStatus] = useQuery("status");
  const [cursor] = useQuery("cursor");
  const [named, setNamed] = useQuery("project");
  const own = useProject();
  const projectId = isUser() ? own.projectId : named;

  const filter = status === "archived" ? { archived: true } : { status };
  const input = { projectId, allDirectories: !projectId, query, cursor, limit: PAGE, withStatus: true, ...filter };
  const list = useLoad(() => call("session.list", input), [projectId, query, status, cursor], REFRESH_MS);

  const down = list.value?.unavailableHosts?.join(", ");
  const projects = [["", "All projects"], ...projectChoices()];
  const anyProject = html`<${Select} label="Project" value=${named} choices=${projects} onChoose=${setNamed} />`;
  const empty =
    query || status || cursor
      ? html`<${Empty} title="No session matches"><p>Try other words, or another filter.</p><//>`
      : html`<${Empty} title="No sessions here yet"><a class="button primary" href="/sessions/new">Start one</a><//>`;
  return html`
    <${Page} title="Sessions" tools=${html`<a class="button primary" href="/sessions/new">New session</a>`}>
      <div class="filters">
        <${Search} label="Search titles" />
        <${Select} label="Status" value=${status} choices=${FILTERS} onChoose=${setStatus} />
        ${isUser() ? own.picker : anyProject}
      </div>
      ${down && html`<p class="notice warning" role="status">This lacks the sessions of hosts that are down: ${down}.</p>`}
      ${loaded(list, (page) => [sessionTable(page.sessions, empty), html`<${Pager} next=${page.nextCursor} />`])}
    <//>`;
}
