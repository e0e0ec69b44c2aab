// The folders that agents work in.

import { loadMe } from "../../lib/account.js";
import { admin } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { Empty, Page, table } from "../../ui/basics.js";
import { Button, FormButton } from "../../ui/buttons.js";
import { loaded } from "../../ui/problem.js";

/** @typedef {Project & {path: string}} Registered */

/** @type {Field[]} */
const FIELDS = [
  { name: "path", required: true, placeholder: "/srv/app", help: "A folder on the server" },
  { name: "label", help: "Default: the folder's name" },
];

/** Every page's choice of projects follows. @param {"POST" | "DELETE"} method @param {object} members */
const change = (method, members) => admin(method, "projects", members).then(loadMe);

/** @param {Registered} project */
const tools = ({ id, label }) => html`
  <a class="button small" href="/sessions/new?project=${encodeURIComponent(id)}">New session</a>
  <${Button} label="Remove" look="small" run=${() => change("DELETE", { project: id })}
    asks=${{ title: `Remove ${label}?`, text: "Its folder and sessions stay. Its tasks rest until it is back." }} />`;

/** @param {{projects: Registered[]}} list */
const show = ({ projects }) =>
  table({
    rows: projects,
    keyOf: (project) => project.id,
    empty: html`
      <${Empty} title="No projects"><p>Add the folder of a repository, and then start a session in it.</p><//>`,
    columns: [
      ["Project", (project) => project.label],
      ["Folder", (project) => html`<code>${project.path}</code>`, "wide"],
      ["Change", tools, "tools"],
    ],
  });

export function Projects() {
  const list = useLoad(() => admin("GET", "projects"), []);
  const add = (/** @type {object} */ values) => change("POST", values);
  const addButton = html`
    <${FormButton} label="Add a project" look="primary" verb="Add" fields=${FIELDS} submit=${add} />`;
  return html`
    <${Page} title="Projects" tools=${addButton}>
      ${loaded(list, show)}
    <//>`;
}
