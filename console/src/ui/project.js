// The project that a page is about. It is in the address, and else the one that was chosen last.

import { me, recall, remember, scopes } from "../lib/account.js";
import { html } from "../lib/html.js";
import { useQuery } from "../lib/router.js";
import { Empty, Select } from "./basics.js";

/** @returns {[string, string][]} */
export const projectChoices = () => scopes().map((project) => [project.id, project.label]);

export function useProject() {
  const [named, setNamed] = useQuery("project");
  const remembered = scopes().find((project) => project.id === recall("project"));
  const projectId = named || (remembered ?? scopes()[0])?.id;
  /** @param {string} id */
  const choose = (id) => {
    remember("project", id);
    setNamed(id);
  };
  const choices = projectChoices();
  const picker =
    choices.length > 1 && html`<${Select} label="Project" value=${projectId} choices=${choices} onChoose=${choose} />`;
  return { projectId, picker };
}

export function NoProject() {
  return html`
    <${Empty} title="There is no project yet">
      <p>A project is a folder on the server that agents work in.</p>
      ${me.operator && html`<a class="button primary" href="/admin/projects">Add a project</a>`}
    <//>`;
}
