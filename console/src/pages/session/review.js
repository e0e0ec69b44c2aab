// What a session has changed, and what it has cost.

import { call } from "../../lib/api.js";
import { cost, count, unmasked } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { Empty, Status, table } from "../../ui/basics.js";
import { Diff } from "../../ui/diff.js";
import { loaded } from "../../ui/problem.js";

/** @typedef {{path: string, status: string, additions: number, deletions: number, patch: string}} FileChange */

const OPEN_FILES = 20;

/** @param {string} action @param {Transcript} session */
function useReview(action, { sessionId, sessionStatus }) {
  return useLoad(() => call(action, { sessionId }), [sessionId, sessionStatus.type]);
}

/** @param {FileChange} file @param {number} index */
const fileChange = ({ path, status, additions, deletions, patch }, index) => html`
  <details class="file" open=${index < OPEN_FILES}>
    <summary><code>${unmasked(path)}</code><${Status} status=${status} /><span
      class="muted">+${additions} −${deletions}</span></summary>
    <${Diff} patch=${patch} />
  </details>`;

/** @param {{session: Transcript}} props */
export function Changes({ session }) {
  return loaded(useReview("session.diff", session), ({ files }) =>
    files.length > 0
      ? html`<div class="stack">${files.map(fileChange)}</div>`
      : html`<${Empty} title="No changes"><p>What this session changes in a git repository shows here.</p><//>`,
  );
}

/** @param {{session: Transcript}} props */
export function Cost({ session }) {
  return loaded(useReview("session.usage", session), (usage) => {
    /** @type {Share[]} */
    const rows = usage.byModel.length > 1 ? [...usage.byModel, { ...usage, name: "Total" }] : usage.byModel;
    return table({
      rows,
      empty: html`<${Empty} title="No cost yet"><p>Each model call is counted here once it has ended.</p><//>`,
      columns: [
        ["Model", (share) => share.name, "wide"],
        ["Input", ({ tokens }) => count(tokens.input), "number"],
        ["Cached", ({ tokens }) => count(tokens.cacheRead + tokens.cacheWrite), "number"],
        ["Output", ({ tokens }) => count(tokens.output + tokens.reasoning), "number"],
        ["Cost", (share) => cost(share.cost), "number"],
      ],
    });
  });
}
