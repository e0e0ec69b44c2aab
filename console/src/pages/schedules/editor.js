// Makes or changes a task. The server says when it would run, as its timing is typed.

import { me, recall } from "../../lib/account.js";
import { call } from "../../lib/api.js";
import { capitalized, fromNow } from "../../lib/format.js";
import { html, useState } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { navigate } from "../../lib/router.js";
import { Page } from "../../ui/basics.js";
import { Form } from "../../ui/form.js";
import { useModelField } from "../../ui/models.js";
import { loaded } from "../../ui/problem.js";
import { useProject } from "../../ui/project.js";
import { DAYS, findTask, modelOf, urlOf } from "./shared.js";

/** @typedef {{kind: string, times: string, days: string[], date: string, cron: string, timezone: string}} Timing */

/** @param {Task | undefined} task @returns {Timing} */
function timingOf(task) {
  const { kind = "daily", times, time, weekdays = [1], date = "", cron = "", timezone } = task?.schedule ?? {};
  return {
    kind,
    times: times?.join(",") ?? time ?? "9:00",
    days: weekdays.map((day) => DAYS[day]),
    date,
    cron,
    timezone: timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
  };
}

/** As `schedule.create` takes it. @param {Timing} timing */
function inputOf({ kind, times, days, date, cron, timezone }) {
  if (kind === "cron") return { cron, timezone };
  if (kind === "daily") return { daily: times, timezone };
  return { ...(kind === "weekly" ? { weekly: days.join(",") } : { once: date }), time: times, timezone };
}

/** @param {Timing} timing @returns {Field[]} */
function timingFields(timing) {
  /** @type {Field} */
  const times = { name: "times", label: "Time", required: true, help: "Such as 9:00, or 9:00,17:30" };
  /** @type {Record<string, Field[]>} */
  const byKind = {
    daily: [times],
    weekly: [{ name: "days", type: "list", choices: DAYS.map((day) => [day, capitalized(day)]) }, times],
    once: [
      { name: "date", required: true, placeholder: "YYYY-MM-DD" },
      { ...times, help: "Such as 9:00" },
    ],
    cron: [{ name: "cron", required: true, placeholder: "0 9 * * mon-fri" }],
  };
  const kinds = Object.keys(byKind).map((kind) => /** @type {[string, string]} */ ([kind, capitalized(kind)]));
  /** @type {Field[]} */
  const fields = [
    { name: "kind", label: "Repeats", type: "enum", required: true, choices: kinds },
    ...byKind[timing.kind],
    { name: "timezone", label: "Time zone", required: true },
  ];
  return fields.map((field) => ({ ...field, value: timing[/** @type {keyof Timing} */ (field.name)] }));
}

/** @param {{timing: Timing}} props */
function NextTimes({ timing }) {
  const input = inputOf(timing);
  /** @type {Loading<{slots: {at: number, local: string}[]}>} */
  const { value, failure } = useLoad(() => call("schedule.preview", input), [JSON.stringify(input)]);
  const slots = value?.slots.map(({ at, local }) => html`<li>${local} <span class="muted">${fromNow(at)}</span></li>`);
  return html`
    <div class="block" aria-live="polite">
      <strong>Next times</strong>
      ${failure ? html`<p>${capitalized(failure.message)}</p>` : html`<ul class="bare">${slots}</ul>`}
    </div>`;
}

/** @param {{projectId: string, task?: Task}} props */
function TaskForm({ projectId, task }) {
  const draft = `task/${projectId}/${task?.id ?? "new"}`;
  const [timing, setTiming] = useState(() => ({ ...timingOf(task), ...recall(draft) }));
  const execution = task?.execution;
  /** @type {Field[]} */
  const operators = [
    { name: "freshWorktree", label: "Give each run a new git worktree", value: execution?.freshWorktree },
    {
      name: "approvePermissions",
      label: "Allow what a run asks, in place of refusing it",
      value: execution?.permissionAutoAccept,
    },
  ];
  /** @type {Field[]} */
  const fields = [
    { name: "name", required: true, value: task?.name },
    { name: "prompt", required: true, multiline: true, value: execution?.prompt },
    useModelField(projectId, task && modelOf(task)),
    ...timingFields(timing),
    { name: "agent", rare: true, value: execution?.agent },
    {
      name: "maxCost",
      label: "Most that a run may cost",
      type: "number",
      minimum: 0,
      rare: true,
      value: execution?.maxCost,
    },
    {
      name: "goal",
      label: "Keep going until a judge finds the prompt met",
      type: "boolean",
      rare: true,
      value: execution?.goalEnabled,
    },
    ...(me.operator ? operators.map((field) => /** @type {Field} */ ({ ...field, type: "boolean", rare: true })) : []),
  ];

  /** @param {Record<string, Json>} values */
  async function save({ kind, times, days, date, cron, timezone, ...options }) {
    const input = { projectId, ...options, ...inputOf({ kind, times, days, date, cron, timezone }) };
    const unset = ["model", "agent", "maxCost"].filter(
      (name) => options[name] === undefined && fields.some((field) => field.name === name && field.value !== undefined),
    );
    const saved = await (task
      ? call("schedule.update", { ...input, taskId: task.id, unset })
      : call("schedule.create", input));
    navigate(urlOf(projectId, saved.task.id));
  }

  const note = (/** @type {Timing} */ typed) => setTiming({ ...timing, ...typed });
  return html`
    <${Form} fields=${fields} verb=${task ? "Save" : "Create"} draft=${draft} submit=${save} onInput=${note}>
      <${NextTimes} timing=${timing} />
    <//>`;
}

/** @param {{id?: string}} props */
export function Editor({ id }) {
  const { projectId } = useProject();
  const found = useLoad(async () => ({ task: id ? await findTask(projectId, id) : undefined }), [projectId, id]);
  return html`
    <${Page} title=${id ? "Edit task" : "New task"} parent=${[urlOf(projectId), "Schedules"]}>
      ${loaded(found, ({ task }) => html`<${TaskForm} projectId=${projectId} task=${task} />`)}
    <//>`;
}
