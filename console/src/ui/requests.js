// A permission request or a question, with the means to answer it. What is allowed is shown whole.

import { call } from "../lib/api.js";
import { unmasked } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Button } from "./buttons.js";
import { Diff } from "./diff.js";
import { Form } from "./form.js";

/** @param {{request: PendingRequest, children?: Children}} props */
export function Request({ request, children }) {
  const reply = (/** @type {object} */ answer) =>
    call("session.reply", { sessionId: request.sessionId, requestId: request.id, ...answer });
  const reject = html`<${Button} label="Reject" run=${() => reply({ decision: "reject" })} />`;
  return html`
    <div class="request" role="group" aria-label="A request of the agent">
      ${children}
      ${request.kind === "permission" ? permission(request, reply, reject) : question(request, reply, reject)}
    </div>`;
}

/** @typedef {(answer: object) => Promise<Json>} Reply */

/** @param {PendingRequest} request @param {Reply} reply @param {Children} reject */
function permission({ summary, command, diff }, reply, reject) {
  const isSaidTwice = command !== undefined && summary.endsWith(command);
  const what = command === undefined ? "for permission" : "to run this";
  return html`
    <p><strong>The agent asks ${what}.</strong> ${isSaidTwice ? "" : unmasked(summary)}</p>
    ${command !== undefined && html`<pre class="block">${unmasked(command)}</pre>`}
    ${diff && html`<${Diff} patch=${diff} />`}
    <div class="row"><${Button} label="Allow once" look="primary" run=${() => reply({ decision: "once" })} />
      ${reject}</div>`;
}

/** @param {PendingRequest} request @param {Reply} reply @param {Children} reject */
function question({ id, summary, options = [], clientAction }, reply, reject) {
  if (clientAction)
    return html`<p>The agent waits for an application: ${unmasked(summary)}</p><div class="row">
    ${reject}</div>`;
  const questions = unmasked(summary).split("\n");
  const fields = questions.map((label, index) => ({ name: `answer${index}`, label, required: true }));
  const submit = (/** @type {Record<string, string>} */ values) => reply({ answer: Object.values(values) });
  const offered = questions.length === 1 ? options : [];
  return html`
    <p><strong>The agent has a question.</strong> ${questions.length > 1 && unmasked(options.join(" · "))}</p>
    <${Form} fields=${fields} verb="Answer" submit=${submit} draft="answer/${id}" />
    <div class="row">
      ${offered.map((option) => html`<${Button} label=${unmasked(option)} run=${() => reply({ answer: [option] })} />`)}
      ${reject}
    </div>`;
}
