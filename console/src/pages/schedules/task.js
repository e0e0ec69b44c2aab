// One task: what it does, and how its runs have gone.

import { call, path } from "../../lib/api.js";
import { cost, dateAndTime, duration } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { navigate } from "../../lib/router.js";
import { Empty, Facts, Page, Section, Status, table } from "../../ui/basics.js";
import { Button } from "../../ui/buttons.js";
import { loaded } from "../../ui/problem.js";
import { useProject } from "../../ui/project.js";
import { findTask, inWords, modelOf, REFRESH_MS, Strip, timeOf, urlOf } from "./shared.js";

const RUNS = 50;

/** @param {string} projectId @param {Task} task */
function tools(projectId, task) {
  const named = { projectId, taskId: task.id };
  const asks = { title: `Delete ${task.name}?`, text: "It runs no more, and its history goes. Its sessions stay." };
  const remove = () => call("schedule.delete", named).then(() => navigate(urlOf(projectId), { replace: true }));
  return html`
    <${Button} label="Run now" look="primary" run=${() => call("schedule.run", named)} />
    ${!task.loopFile && html`<a class="button" href=${urlOf(projectId, task.id, "/edit")}>Edit</a>`}
    <${Button} label=${task.enabled ? "Disable" : "Enable"}
      run=${() => call("schedule.toggle", { ...named, disabled: task.enabled })} />
    <${Button} label="Delete" run=${remove} asks=${asks} />`;
}

/** @param {Task} task */
function details(task) {
  const { schedule, state, execution } = task;
  const facts = [
    ["When", `${inWords(schedule)} (${schedule.timezone})`],
    [
      "Next",
      task.enabled ? state.nextRunAt && dateAndTime(state.nextRunAt) : (state.disabledReason ?? "It is disabled"),
    ],
    ["Model", modelOf(task) ?? "The default"],
    ["Agent", execution.agent],
    ["Most cost", execution.maxCost && cost(execution.maxCost)],
    ["Goal", execution.goalEnabled && "It keeps going until a judge finds the prompt met"],
    ["Works in", execution.freshWorktree && "A new git worktree for each run"],
    ["Requests", execution.permissionAutoAccept ? "Allowed, with nobody asked" : "Refused"],
    ["Loop file", task.loopFile],
  ];
  return html`
    <div class="stack"><${Facts} facts=${facts} /><p class="block plain" dir="auto">${execution.prompt}</p></div>`;
}

/** @param {{runs: Run[]}} history */
function runTable({ runs }) {
  const when = (/** @type {Run} */ run) =>
    run.sessionId
      ? html`<a href=${path`/sessions/${run.sessionId}`}>${dateAndTime(timeOf(run))}</a>`
      : dateAndTime(timeOf(run));
  return table({
    rows: runs,
    empty: html`<${Empty} title="No runs yet"><p>Run it now to see what it does.</p><//>`,
    columns: [
      ["Run", when, "fixed"],
      ["Outcome", (run) => html`<${Status} status=${run.status} />`],
      ["Said", (run) => html`<span class="clipped">${run.reason ?? run.answer}</span>`, "wide"],
      ["Took", (run) => run.durationMs !== undefined && duration(run.durationMs), "number"],
      ["Cost", (run) => run.cost !== undefined && cost(run.cost), "number"],
    ],
  });
}

/** @param {{id: string}} props */
export function TaskPage({ id }) {
  const { projectId } = useProject();
  const task = useLoad(() => findTask(projectId, id), [projectId, id], REFRESH_MS);
  const history = useLoad(
    () => call("schedule.runs", { projectId, taskId: id, limit: RUNS }),
    [projectId, id],
    REFRESH_MS,
  );
  const strip = history.value?.runs.length > 0 && html`<${Strip} runs=${history.value.runs} most=${RUNS} />`;
  return html`
    <${Page} title=${task.value?.name ?? "Task"} parent=${[urlOf(projectId), "Schedules"]}
      tools=${task.value && tools(projectId, task.value)}>
      ${loaded(task, details)}
      ${task.value && html`<${Section} title="Runs" tools=${strip}>${loaded(history, runTable)}<//>`}
    <//>`;
}
