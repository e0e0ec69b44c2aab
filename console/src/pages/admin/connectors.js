// Outside MCP servers: adding one, signing in to it, and choosing the tools that agents may call unasked.

import { admin, announceChange, call, path } from "../../lib/api.js";
import { html, useEffect } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { navigate } from "../../lib/router.js";
import { Empty, Page, Section, Status, table } from "../../ui/basics.js";
import { Button, FormButton } from "../../ui/buttons.js";
import { confirm } from "../../ui/dialogs.js";
import { loaded, report, withCode } from "../../ui/problem.js";
import { projectChoices } from "../../ui/project.js";

/**
 * @typedef {{name: string, url: string | null, program: string | null, arguments: string[], projects: string[] |
 *   null, oauth: string | null}} Connector
 */
/** @typedef {{name: string, description: string, readOnly: boolean, agents: string, inputSchema: object}} Tool */

const PAGE = "/admin/connectors";
const PENDING_KEY = "chamberlain/connector";

/** @returns {Field[]} */
const connectorFields = () => [
  { name: "name", required: true, placeholder: "tracker" },
  { name: "url", label: "URL", placeholder: "https://tracker.example.com/mcp" },
  { name: "command", label: "Or a command", type: "list", help: "A program on the server, and then its arguments" },
  {
    name: "projects",
    label: "Only in",
    type: "list",
    choices: projectChoices(),
    help: "With none, everyone has it everywhere",
  },
  { name: "bearer", label: "Bearer secret", secret: true },
  {
    name: "flow",
    label: "OAuth",
    type: "enum",
    placeholder: "None",
    values: ["sign-in", "client-credentials"],
    rare: true,
  },
  { name: "clientId", rare: true },
  { name: "clientSecret", secret: true, rare: true },
  { name: "issuer", rare: true, help: "Give it with a client secret, or the MCP server chooses who gets that" },
  { name: "env", label: "Variables", type: "list", rare: true, help: "The names of those that the program gets" },
];

/** @param {Record<string, Json>} values */
function add({ flow, clientId, clientSecret, issuer, ...rest }) {
  return admin("POST", "connectors", { ...rest, oauth: flow && { flow, clientId, clientSecret, issuer } });
}

/** @param {string} name */
async function beginSignIn(name) {
  const { url, ticket } = await admin("POST", path`connectors/${name}/sign-in`, {
    redirectUri: location.origin + PAGE,
  });
  sessionStorage.setItem(PENDING_KEY, JSON.stringify({ name, ticket }));
  location.assign(url);
}

/** If the issuer has just sent the browser back. */
function finishSignIn() {
  const pending = sessionStorage.getItem(PENDING_KEY);
  const callback = location.href;
  if (!pending || !new URL(callback).searchParams.has("state")) return;
  sessionStorage.removeItem(PENDING_KEY);
  navigate(PAGE, { replace: true });
  const { name, ticket } = JSON.parse(pending);
  admin("PUT", path`connectors/${name}/sign-in`, { ticket, callback }).then(announceChange, report);
}

/** @param {Connector} connector @returns {Promise<{status: string, problem?: string, tools: Tool[]}>} */
async function stateOf({ name, projects }) {
  const tools = [];
  let page;
  do {
    const input = /** @type {object} */ ({ connector: name, directory: projects?.[0], cursor: page?.nextCursor });
    [page] = (await call("connector.list", input)).connectors;
    tools.push(...page.tools);
  } while (page.nextCursor);
  return { ...page, tools };
}

/** @param {string} connector @param {Tool} tool */
function trustButton(connector, { name, readOnly }) {
  async function change() {
    const text = "Agents and jobs then call it with nobody asked. Do this only for a tool that changes nothing.";
    if (!readOnly && !(await confirm({ title: `Trust ${name} as read-only?`, text }, "Trust"))) return;
    return admin("POST", path`connectors/${connector}/read-only`, { tools: [name], revoke: readOnly });
  }
  return html`<${Button} label=${readOnly ? "Have agents ask" : "Trust"} look="small" run=${change} />`;
}

/** @param {{connector: Connector}} props */
function Card({ connector }) {
  const { name, url, program, oauth } = connector;
  const state = useLoad(() => stateOf(connector), [name]);
  const tools = html`
    ${state.value && html`<${Status} status=${state.value.status} />`}
    ${oauth === "sign-in" && html`<${Button} label="Sign in" look="small" run=${() => beginSignIn(name)} />`}
    <${Button} label="Remove" look="small" run=${() => admin("DELETE", path`connectors/${name}`)}
      asks=${{ title: `Remove ${name}?`, text: "Its credentials are deleted, and agents lose its tools." }} />`;
  const definition = (/** @type {Tool} */ tool) => html`
    <details>
      <summary>${tool.name}</summary>
      <pre class="block">${tool.description}${"\n\n"}${JSON.stringify(tool.inputSchema, null, 2)}</pre>
    </details>`;
  return html`
    <${Section} title=${name} tools=${tools}>
      <p class="muted"><code>${url ?? [program, ...connector.arguments].join(" ")}</code></p>
      ${loaded(state, ({ problem, tools: rows }) =>
        table({
          rows,
          keyOf: (tool) => tool.name,
          empty: problem
            ? html`<p class="notice warning"><span>${withCode(problem)}</span></p>`
            : html`<p class="muted">It lists no tools.</p>`,
          columns: [
            ["Tool", definition, "wide"],
            ["Agents", (tool) => html`<${Status} status=${tool.agents} />`],
            ["Change", (tool) => trustButton(name, tool), "tools"],
          ],
        }),
      )}
    <//>`;
}

export function Connectors() {
  const list = useLoad(() => admin("GET", "connectors"), []);
  useEffect(finishSignIn, []);
  const show = (/** @type {{connectors: Connector[]}} */ { connectors }) =>
    connectors.length > 0
      ? connectors.map((connector) => html`<${Card} key=${connector.name} connector=${connector} />`)
      : html`<${Empty} title="No connectors"><p>A connector gives agents the tools of an outside MCP server.</p><//>`;
  const addButton = html`
    <${FormButton} label="Add a connector" look="primary" verb="Add" fields=${connectorFields()} submit=${add} />`;
  return html`<${Page} title="Connectors" tools=${addButton}>${loaded(list, show)}<//>`;
}
