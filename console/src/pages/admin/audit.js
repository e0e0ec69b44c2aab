// The audit, filtered, with new entries as they are recorded.

import { admin, path } from "../../lib/api.js";
import { duration } from "../../lib/format.js";
import { html, useState } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { useQuery } from "../../lib/router.js";
import { Empty, Page, Select, Status, table } from "../../ui/basics.js";
import { loaded, withCode } from "../../ui/problem.js";
import { Search } from "../../ui/search.js";

const SHOWN = 200;
const REFRESH_MS = 2000;

/** @type {[string, string][]} */
const KINDS = [
  ["", "All kinds"],
  ["call", "Calls"],
  ["denial", "Denials"],
  ["change", "Changes"],
  ["authentication", "Failed sign-ins"],
];

/** @param {AuditEntry} entry */
function outcomeOf({ kind, action, outcome }) {
  if (kind === "call") return html`<${Status} status=${outcome} />`;
  const family = kind === "denial" && action.includes(".") && action.split(".")[0];
  return html`
    <${Status} status=${kind} /> ${withCode(outcome)}
    ${family && html` <a href=${path`/admin/components/${family}`}>Review its access</a>`}`;
}

/** @param {{entries: AuditEntry[]}} page */
const show = ({ entries }) =>
  table({
    rows: entries.toReversed(),
    empty: html`<${Empty} title="No entry matches"><p>New ones show here as they are recorded.</p><//>`,
    columns: [
      ["Action", (entry) => entry.action, "fixed"],
      ["Outcome", outcomeOf, "wide"],
      ["For", (entry) => entry.actor, "fixed"],
      ["Caller", (entry) => html`<span class="clipped">${entry.who}</span>`, "fixed"],
      ["Took", (entry) => entry.kind === "call" && duration(entry.durationUs / 1000), "number"],
      [
        "Time",
        (entry) => new Date(entry.time).toLocaleString(undefined, { dateStyle: "short", timeStyle: "medium" }),
        "number",
      ],
    ],
  });

export function Audit() {
  const [kind, setKind] = useQuery("kind");
  const filter = { kind, action: useQuery("action")[0], actor: useQuery("actor")[0], outcome: useQuery("outcome")[0] };
  const [isLive, setLive] = useState(true);
  const read = () => admin("GET", "audit", { ...filter, limit: SHOWN });
  const newest = useLoad(read, [...Object.values(filter), isLive], isLive ? REFRESH_MS : undefined);
  return html`
    <${Page} title="Audit" about="The newest ${SHOWN} entries"
      tools=${html`<label class="check"><input type="checkbox" checked=${isLive}
        onChange=${() => setLive(!isLive)} />Live</label>`}>
      <div class="filters">
        <${Select} label="Kind" value=${kind} choices=${KINDS} onChoose=${setKind} />
        <${Search} name="action" label="Action, such as session." />
        <${Search} name="actor" label="For, such as user:NAME" />
        <${Search} name="outcome" label="Outcome, such as denied" />
      </div>
      ${loaded(newest, show)}
    <//>`;
}
