// The users, and the projects that each is a member of.

import { admin, path } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { useQuery } from "../../lib/router.js";
import { Empty, Page, Status, Time, table } from "../../ui/basics.js";
import { Button, FormButton } from "../../ui/buttons.js";
import { loaded } from "../../ui/problem.js";
import { Search } from "../../ui/search.js";

/** @typedef {{name: string, state: string, createdAt: number, subject: object | null, projects: string[]}} User */
/** @typedef {{users: User[], projects: (Project & {path: string})[]}} Team */

const MAX_SHOWN = 200;

/** @returns {Promise<Team>} */
const team = async () => Object.assign(...(await Promise.all([admin("GET", "users"), admin("GET", "projects")])));

/** @param {User} user @param {Team["projects"]} all */
function membershipButton({ name, projects: before }, all) {
  /** @param {{projects: string[]}} values */
  async function save({ projects }) {
    const added = projects.filter((project) => !before.includes(project));
    const removed = all
      .map((known) => known.path)
      .filter((project) => before.includes(project) && !projects.includes(project));
    for (const project of added) await admin("POST", "members", { project, user: name });
    for (const project of removed) await admin("DELETE", "members", { project, user: name });
  }
  const choices = all.map((project) => [project.path, project.label]);
  const help = "Taking one away ends their work in it";
  return html`
    <${FormButton} label="Projects" title="The projects of ${name}" look="small" submit=${save}
      fields=${[{ name: "projects", label: "Member of", type: "list", choices, value: before, help }]} />`;
}

/** @param {User} user @param {Team["projects"]} projects */
function tools(user, projects) {
  const { name, state } = user;
  const route = path`users/${name}`;
  if (state === "removed") {
    const asks = {
      title: `Purge ${name}?`,
      text: "Their sessions, workspaces, tasks and memories are deleted for good.",
    };
    return html`
      <${Button} label="Purge" look="small" asks=${asks} run=${() => admin("DELETE", route, { purge: true })} />`;
  }
  const isActive = state === "active";
  const disabling = { title: `Disable ${name}?`, text: "They are signed out, and their work stops. Their data stays." };
  const removing = {
    title: `Remove ${name}?`,
    text: "Their tokens and their work end. Their data stays until you purge it.",
  };
  return html`
    ${membershipButton(user, projects)}
    <${Button} label=${isActive ? "Disable" : "Enable"} look="small" asks=${isActive && disabling}
      run=${() => admin("PUT", `${route}/enabled`, { enabled: !isActive })} />
    <${Button} label="Remove" look="small" asks=${removing} run=${() => admin("DELETE", route)} />`;
}

export function Users() {
  const [query] = useQuery("query");
  /** @param {Team} team */
  function show({ users, projects }) {
    const matching = users.filter((user) => user.name.includes(query.toLowerCase()));
    const labelOf = (/** @type {string} */ folder) =>
      projects.find((project) => project.path === folder)?.label ?? folder;
    const rows = table({
      rows: matching.slice(0, MAX_SHOWN),
      keyOf: (user) => user.name,
      empty: html`
        <${Empty} title="No users"><p>Each user has a confined runtime, and sees only their own work.</p><//>`,
      columns: [
        ["User", ({ name, subject }) => html`${name}${subject && html`<small>From the issuer</small>`}`, "fixed"],
        ["State", (user) => html`<${Status} status=${user.state} />`],
        ["Member of", (user) => user.projects.map(labelOf).join(", "), "wide"],
        ["Added", (user) => html`<${Time} at=${user.createdAt} />`, "number"],
        ["Change", (user) => tools(user, projects), "tools"],
      ],
    });
    return [
      rows,
      matching.length > MAX_SHOWN &&
        html`<p class="muted">Search to find the other ${matching.length - MAX_SHOWN}.</p>`,
    ];
  }
  /** @param {object} values */
  async function add(values) {
    const { name } = await admin("POST", "users", values);
    return { message: `Added ${name}. Make them a token to sign in with.` };
  }
  const fields = [{ name: "name", required: true, help: "Lower-case letters, digits and dashes" }];
  const addButton = html`<${FormButton} label="Add a user" look="primary" verb="Add" fields=${fields} submit=${add} />`;
  return html`
    <${Page} title="Users" tools=${addButton}>
      <div class="filters"><${Search} label="Search names" /></div>
      ${loaded(useLoad(team, []), show)}
    <//>`;
}
