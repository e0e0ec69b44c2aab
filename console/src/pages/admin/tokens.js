// The tokens of scripts, MCP clients and users.

import { admin, path } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { Empty, Page, Status, Time, table } from "../../ui/basics.js";
import { Button, FormButton } from "../../ui/buttons.js";
import { reveal } from "../../ui/dialogs.js";
import { loaded } from "../../ui/problem.js";
import { projectChoices } from "../../ui/project.js";

/**
 * @typedef {{name: string, user: string | null, bound: boolean, metrics: boolean, expiresAt: number | null,
 *   projects: string[] | null, actions: string[] | null}} Token
 */

/** @returns {Field[]} */
const tokenFields = () => [
  { name: "name", required: true, placeholder: "ci" },
  { name: "user", help: "The user whom it signs in" },
  { name: "projects", type: "list", choices: projectChoices(), help: "With none, it reaches all" },
  { name: "actions", type: "list", placeholder: "session.*", help: "With none, it may call all that agents may" },
  { name: "expires", placeholder: "30d" },
  { name: "bind", label: "Bind its agents and tasks to these limits, and end them with it", type: "boolean" },
];

/** @param {{name: string, token: string}} made */
const revealToken = ({ name, token }) => reveal(`The token ${name}`, { Token: token });

/** @param {Token} token */
function tools({ name }) {
  const route = path`tokens/${name}`;
  return html`
    <${Button} label="Rotate" look="small" run=${() => admin("POST", `${route}/rotate`).then(revealToken)}
      asks=${{ title: `Rotate ${name}?`, text: "Its present secret stops working at once." }} />
    <${Button} label="Revoke" look="small" run=${() => admin("DELETE", route)}
      asks=${{ title: `Revoke ${name}?`, text: "It stops at once, and so does the work that is bound to it." }} />`;
}

/** @param {Token} token */
function reach({ metrics, user, projects, actions, bound }) {
  if (metrics) return "Only metrics";
  const where = projects?.join(", ") ?? (user ? "the user's projects" : "all projects");
  return html`${actions?.join(", ") ?? "All actions"}<small>In ${where}${bound && ", bound"}</small>`;
}

/** @param {Token} token */
function expiry({ expiresAt }) {
  if (expiresAt === null) return "Never";
  return expiresAt < Date.now() ? html`<${Status} status="expired" />` : html`<${Time} at=${expiresAt} />`;
}

/** @param {{tokens: Token[]}} list */
const show = ({ tokens }) =>
  table({
    rows: tokens,
    keyOf: (token) => token.name,
    empty: html`<${Empty} title="No tokens"><p>Give each script, MCP client and user a token of its own.</p><//>`,
    columns: [
      ["Token", (token) => token.name, "fixed"],
      ["User", (token) => token.user, "fixed"],
      ["Reaches", reach, "wide"],
      ["Expires", expiry, "number"],
      ["Change", tools, "tools"],
    ],
  });

export function Tokens() {
  const list = useLoad(() => admin("GET", "tokens"), []);
  const create = (/** @type {object} */ values) => admin("POST", "tokens", values).then(revealToken);
  const addButton = html`
    <${FormButton} label="New token" look="primary" verb="Create" fields=${tokenFields()} submit=${create} />`;
  return html`
    <${Page} title="Tokens" tools=${addButton}>
      ${loaded(list, show)}
    <//>`;
}
