// Starts a session, and leads to it.

import { isUser, randomKey, recall, remember } from "../lib/account.js";
import { call, Failure, path } from "../lib/api.js";
import { html } from "../lib/html.js";
import { navigate } from "../lib/router.js";
import { Page } from "../ui/basics.js";
import { Form } from "../ui/form.js";
import { useModelField } from "../ui/models.js";
import { report } from "../ui/problem.js";
import { NoProject, projectChoices, useProject } from "../ui/project.js";

const DRAFT = "new-session";
const KEY = "new-session/key";

/** @type {Field} */
const APPROVAL = {
  name: "approval",
  type: "enum",
  required: true,
  choices: [
    ["request", "Ask me before each command and edit"],
    ["always", "Allow them all, for this prompt"],
  ],
};

/** @type {Field} */
const WORKTREE = { name: "worktree", rare: true, help: "Work in a new git worktree of this name" };

/** @param {Record<string, Json>} values */
async function start(values) {
  // The same draft has the same key, so sending it again after a lost answer starts no second session.
  const idempotencyKey = recall(KEY) ?? randomKey();
  remember(KEY, idempotencyKey);
  const { sessionId, promptDispatched } = await call("session.create", { ...values, idempotencyKey }).catch((error) => {
    if (Failure.of(error).code !== "offline") remember(KEY, undefined);
    throw error;
  });
  remember(KEY, undefined);
  remember("project", values.projectId);
  if (promptDispatched === false) {
    remember(`draft/${sessionId}`, { text: values.prompt, key: randomKey() });
    report(new Error("the session is there, but its prompt was not seen to arrive; it is kept as a draft"));
  }
  navigate(path`/sessions/${sessionId}`);
}

export function NewSession() {
  const { projectId } = useProject();
  const model = useModelField(projectId);
  if (!projectId) return html`<${Page} title="New session"><${NoProject} /><//>`;

  /** @type {Field[]} */
  const fields = [
    { name: "prompt", required: true, multiline: true, placeholder: "What should the agent do?" },
    { name: "projectId", label: "Project", type: "enum", required: true, choices: projectChoices(), value: projectId },
    model,
    isUser() ? APPROVAL : WORKTREE,
    { name: "title", rare: true },
    { name: "agent", rare: true, help: "Such as plan, which changes nothing" },
    { name: "goal", type: "boolean", rare: true, label: "Keep going until a judge finds the prompt met" },
  ];
  return html`
    <${Page} title="New session">
      <${Form} fields=${fields} verb="Start" draft=${DRAFT} submit=${start} onInput=${() => remember(KEY, undefined)}>
        ${!isUser() && html`<p class="muted">OpenCode's own permission rules decide what your agents ask you.</p>`}
      <//>
    <//>`;
}
