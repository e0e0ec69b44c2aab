// Sessions as rows.

import { path } from "../lib/api.js";
import { cost } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Status, Time, table } from "./basics.js";

/** @param {{status?: SessionStatus, lastTurn?: LastTurn}} props */
export function SessionState({ status, lastTurn }) {
  if (status?.type === "waiting") return html`<${Status} status="waiting" label="Needs you" />`;
  if (status?.type === "retry") return html`<${Status} status="retry" label="Retrying" />`;
  if (status?.type === "busy") return html`<${Status} status="running" />`;
  if (lastTurn?.outcome === "succeeded") return html`<${Status} status="succeeded" label="Done" />`;
  return html`<${Status} status=${lastTurn?.outcome ?? status?.type ?? "unknown"} />`;
}

/** @param {SessionRow} session */
export const sessionLink = ({ id, title }) => html`<a href=${path`/sessions/${id}`} dir="auto">${title || id}</a>`;

/** @param {SessionRow[]} rows @param {Children} empty */
export function sessionTable(rows, empty) {
  return table({
    rows,
    empty,
    keyOf: (session) => session.id,
    columns: [
      ["Session", sessionLink, "wide"],
      ["Status", ({ status, lastTurn }) => html`<${SessionState} status=${status} lastTurn=${lastTurn} />`],
      ["Model", (session) => session.model],
      ["Cost", (session) => cost(session.cost), "number"],
      ["Updated", (session) => html`<${Time} at=${session.time.updated} />`, "number"],
    ],
  });
}
