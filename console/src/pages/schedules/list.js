// A project's tasks, each with its last runs.

import { call } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { useQuery } from "../../lib/router.js";
import { Empty, Page, Status, Time, table } from "../../ui/basics.js";
import { loaded } from "../../ui/problem.js";
import { NoProject, useProject } from "../../ui/project.js";
import { Search } from "../../ui/search.js";
import { inWords, REFRESH_MS, Strip, urlOf } from "./shared.js";

const MAX_SHOWN = 200;
const STRIP_RUNS = 10;

/** @typedef {{tasks: Task[], runs: Run[], problems?: {file?: string, error: string}[]}} Overview */

/** @param {string} projectId @returns {Promise<Overview>} */
async function overview(projectId) {
  const runs = call("schedule.runs", { projectId, since: "30d", limit: 10_000 });
  return Object.assign(...(await Promise.all([call("schedule.list", { projectId }), runs])));
}

/** @param {string} projectId @param {string} query @param {Overview} overview */
function taskTable(projectId, query, { tasks, runs, problems = [] }) {
  const runsByTask = Map.groupBy(runs, (run) => run.taskId);
  const matching = tasks.filter((task) => task.name.toLowerCase().includes(query.toLowerCase()));
  const hidden = matching.length - MAX_SHOWN;
  const next = (/** @type {Task} */ task) =>
    task.enabled ? html`<${Time} at=${task.state.nextRunAt} />` : html`<${Status} status="disabled" />`;
  const rows = table({
    rows: matching.slice(0, MAX_SHOWN),
    keyOf: (task) => task.id,
    empty: html`
      <${Empty} title=${query ? "No task matches" : "No tasks yet"}>
        <p>A task prompts an agent at times that you choose, with nobody there.</p>
      <//>`,
    columns: [
      ["Task", (task) => html`<a href=${urlOf(projectId, task.id)} dir="auto">${task.name}</a>`, "wide"],
      ["When", (task) => inWords(task.schedule)],
      ["Last runs", (task) => html`<${Strip} runs=${runsByTask.get(task.id) ?? []} most=${STRIP_RUNS} />`],
      ["Next", next, "number"],
    ],
  });
  return html`
    ${problems.map(({ file, error }) => html`<p class="notice warning">${file} ${error}</p>`)}
    ${rows}
    ${hidden > 0 && html`<p class="muted">Search to find the other ${hidden}.</p>`}`;
}

/** @param {{projectId: string}} props */
function Tasks({ projectId }) {
  const [query] = useQuery("query");
  const found = useLoad(() => overview(projectId), [projectId], REFRESH_MS);
  return loaded(found, (value) => taskTable(projectId, query, value));
}

export function Schedules() {
  const { projectId, picker } = useProject();
  if (!projectId) return html`<${Page} title="Schedules"><${NoProject} /><//>`;
  return html`
    <${Page} title="Schedules" tools=${html`<a class="button primary" href=${urlOf(projectId, "new")}>New task</a>`}>
      <div class="filters"><${Search} label="Search names" />${picker}</div>
      <${Tasks} key=${projectId} projectId=${projectId} />
    <//>`;
}
