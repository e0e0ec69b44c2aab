// Background jobs, and each one's report.

import { call, path, queryOf } from "../lib/api.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { navigate } from "../lib/router.js";
import { Empty, Page, Section, Status, Time, table } from "../ui/basics.js";
import { Button, FormButton } from "../ui/buttons.js";
import { Markdown } from "../ui/markdown.js";
import { loaded } from "../ui/problem.js";
import { NoProject, useProject } from "../ui/project.js";

const REFRESH_MS = 3000;
const SHOWN = 200;

/** @param {string} projectId @param {string} jobId */
const urlOf = (projectId, jobId) => path`/jobs/${jobId}` + queryOf({ project: projectId });

export function Jobs() {
  const { projectId, picker } = useProject();
  /** @type {Loading<{jobs: Job[]}>} */
  const list = useLoad(() => call("job.list", { projectId, limit: SHOWN }), [projectId], REFRESH_MS);
  if (!projectId) return html`<${Page} title="Jobs"><${NoProject} /><//>`;

  const fields = [{ name: "prompt", required: true, multiline: true, help: "Its agent can only read and report" }];
  const submit = async (/** @type {object} */ values) =>
    navigate(urlOf(projectId, (await call("job.submit", { projectId, ...values })).jobId));
  const add =
    list.value &&
    html`<${FormButton} label="New job" look="primary" verb="Submit" fields=${fields} submit=${submit} />`;
  const show = (/** @type {{jobs: Job[]}} */ { jobs }) =>
    table({
      rows: jobs,
      empty: html`
        <${Empty} title="No jobs yet"><p>A job investigates a question in the background, and reports.</p><//>`,
      columns: [
        ["Job", (job) => html`<a href=${urlOf(projectId, job.jobId)} dir="auto">${job.title}</a>`, "wide"],
        ["Status", (job) => html`<${Status} status=${job.status} />`],
        ["Submitted", (job) => html`<${Time} at=${job.createdAt} />`, "number"],
      ],
    });
  return html`<${Page} title="Jobs" tools=${[picker, add]}>${loaded(list, show)}<//>`;
}

/** @param {{id: string}} props */
export function JobPage({ id }) {
  const { projectId } = useProject();
  const named = { projectId, jobId: id };
  /** @type {Loading<{job: Job}>} */
  const found = useLoad(() => call("job.status", named), [projectId, id], REFRESH_MS);
  const job = found.value?.job;
  const isOpen = job?.status === "queued" || job?.status === "running";
  const canRetry = job && !isOpen && job.status !== "completed";
  const asks = { title: "Stop this job?", text: "What it has found so far is not reported." };
  const tools = html`
    ${job?.sessionId && html`<a class="button" href=${path`/sessions/${job.sessionId}`}>Its session</a>`}
    ${isOpen && html`<${Button} label="Stop" asks=${asks} run=${() => call("job.cancel", named)} />`}
    ${canRetry && html`<${Button} label="Retry" run=${() => call("job.retry", named)} />`}`;
  const show = (/** @type {{job: Job}} */ { job: { error, report, prompt } }) => html`
    ${error && html`<p class="notice warning">${error}</p>`}
    ${report && html`<${Section} title="Report"><${Markdown} text=${report} /><//>`}
    <${Section} title="Prompt"><p class="block plain" dir="auto">${prompt}</p><//>`;
  return html`
    <${Page} title=${job?.title ?? "Job"} parent=${[`/jobs${queryOf({ project: projectId })}`, "Jobs"]} tools=${tools}
      about=${job && html`<${Status} status=${job.status} /><${Time} at=${job.createdAt} />`}>
      ${loaded(found, show)}
    <//>`;
}
