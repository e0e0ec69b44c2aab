// Inbound hooks, and what has arrived at each.

import { admin, path } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { Empty, Page, Status, Time, table } from "../../ui/basics.js";
import { Button, FormButton } from "../../ui/buttons.js";
import { reveal } from "../../ui/dialogs.js";
import { loaded } from "../../ui/problem.js";
import { projectChoices } from "../../ui/project.js";

/** @typedef {{name: string, url: string, action: string, when: string[], user: string | null}} Hook */
/**
 * @typedef {{id: number, event: string | null, receivedAt: number, state: string, outcome: string | null,
 *   replayable: boolean}} Delivery
 */

const REFRESH_MS = 3000;
const DELIVERIES = 100;

/** @returns {Field[]} */
const hookFields = () => [
  { name: "name", required: true, placeholder: "triage" },
  { name: "action", required: true, value: "session.create" },
  {
    name: "project",
    type: "enum",
    placeholder: "The user's personal scope",
    choices: projectChoices(),
    value: projectChoices()[0]?.[0],
  },
  { name: "input", type: "object", placeholder: '{"prompt": "Triage {{body.issue.title}}"}' },
  { name: "when", label: "Only when", type: "list", placeholder: "body.action=opened" },
  { name: "user", help: "Work as this user, in their confined runtime" },
  { name: "agentActions", type: "list", rare: true, help: "What its agents may call besides" },
  { name: "perMinute", type: "integer", minimum: 1, rare: true, placeholder: "30" },
  {
    name: "allowUnconfined",
    label: "Let a request's text reach an agent that nothing confines",
    type: "boolean",
    rare: true,
  },
];

/** @param {object} values */
async function add(values) {
  const { name, url, secret } = await admin("POST", "hooks", values);
  reveal(`Give these to the sender of ${name}`, { URL: url, Secret: secret });
}

export function Hooks() {
  const list = useLoad(() => admin("GET", "hooks"), []);
  const remove = (/** @type {Hook} */ { name }) => html`
    <${Button} label="Remove" look="small" run=${() => admin("DELETE", path`hooks/${name}`)}
      asks=${{ title: `Remove ${name}?`, text: "Its deliveries go, and the work that it began ends." }} />`;
  const show = (/** @type {{hooks: Hook[]}} */ { hooks }) =>
    table({
      rows: hooks,
      keyOf: (hook) => hook.name,
      empty: html`
        <${Empty} title="No hooks"><p>A hook starts work when a signed request arrives, such as a forge's.</p><//>`,
      columns: [
        [
          "Hook",
          ({ name, url }) => html`<a href=${path`/admin/hooks/${name}`}>${name}</a><small>${url}</small>`,
          "wide",
        ],
        ["Calls", ({ action, user }) => (user ? `${action} as ${user}` : action), "fixed"],
        ["When", (hook) => hook.when.join(", ") || "Always"],
        ["Change", remove, "tools"],
      ],
    });
  const addButton = html`
    <${FormButton} label="New hook" look="primary" verb="Add" fields=${hookFields()} submit=${add} />`;
  return html`
    <${Page} title="Hooks" tools=${addButton}>
      ${loaded(list, show)}
    <//>`;
}

/** @param {{name: string}} props */
export function Deliveries({ name }) {
  const route = path`hooks/${name}`;
  const list = useLoad(() => admin("GET", `${route}/deliveries`, { limit: DELIVERIES }), [name], REFRESH_MS);
  const replay = (/** @type {Delivery} */ { id, replayable }) =>
    replayable &&
    html`<${Button} label="Replay" look="small" run=${() => admin("POST", `${route}/replay`, { delivery: id })}
      asks=${{ title: "Make this call again?", text: "Whatever it did the first time, it does once more." }} />`;
  const show = (/** @type {{deliveries: Delivery[]}} */ { deliveries }) =>
    table({
      rows: deliveries,
      keyOf: (delivery) => delivery.id,
      empty: html`
        <${Empty} title="Nothing has arrived"><p>Check that the sender has this hook's URL and secret.</p><//>`,
      columns: [
        ["Delivery", ({ id, event }) => `${id} ${event ?? ""}`, "fixed"],
        ["State", (delivery) => html`<${Status} status=${delivery.state} />`],
        ["Outcome", (delivery) => html`<span class="clipped">${delivery.outcome}</span>`, "wide"],
        ["Received", (delivery) => html`<${Time} at=${delivery.receivedAt} />`, "number"],
        ["Replay", replay, "tools"],
      ],
    });
  return html`
    <${Page} title=${name} parent=${["/admin/hooks", "Hooks"]} about="Its newest deliveries">${loaded(list, show)}<//>`;
}
