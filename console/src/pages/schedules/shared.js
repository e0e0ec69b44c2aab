// What the pages about scheduled tasks have in common.

import { call, Failure, path, queryOf } from "../../lib/api.js";
import { capitalized, dateAndTime } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { toneOf } from "../../ui/basics.js";

export const DAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
export const REFRESH_MS = 5000;

/** @param {string} projectId @param {string} [id] @param {string} [page] */
export const urlOf = (projectId, id, page = "") =>
  (id ? path`/schedules/${id}` : "/schedules") + page + queryOf({ project: projectId });

/** @param {string} projectId @param {string} id @returns {Promise<Task>} */
export async function findTask(projectId, id) {
  /** @type {{tasks: Task[]}} */
  const { tasks } = await call("schedule.list", { projectId });
  const task = tasks.find((other) => other.id === id);
  if (!task) throw new Failure({ code: "not-found", error: "this project has no such task; it may have been deleted" });
  return task;
}

/** @param {Task} task */
export const modelOf = ({ execution }) => execution.modelID && `${execution.providerID}/${execution.modelID}`;

/** @param {Task["schedule"]} schedule */
export function inWords({ kind, times = [], weekdays = [], date, time, cron }) {
  const days = weekdays.map((day) => capitalized(DAYS[day]));
  if (kind === "daily") return `Daily at ${times.join(", ")}`;
  if (kind === "weekly") return `${days.join(", ")} at ${times.join(", ")}`;
  return kind === "once" ? `Once, on ${date} at ${time}` : `Cron ${cron}`;
}

/** @param {Run} run */
export const timeOf = (run) => run.startedAt ?? run.scheduledFor ?? 0;

/** The newest is on the right. Each leads to its session. @param {{runs: Run[], most: number}} props */
export function Strip({ runs, most }) {
  if (runs.length === 0) return html`<span class="muted">No runs yet</span>`;
  const mark = (/** @type {Run} */ run) => {
    const label = `${run.status}, ${dateAndTime(timeOf(run))}`;
    const shared = { class: toneOf(run.status), title: label, "aria-label": label };
    return run.sessionId
      ? html`<a href=${path`/sessions/${run.sessionId}`} ...${shared} />`
      : html`<span role="img" ...${shared} />`;
  };
  const oldestFirst = runs.toSorted((first, second) => timeOf(first) - timeOf(second));
  return html`<span class="strip">${oldestFirst.slice(-most).map(mark)}</span>`;
}
