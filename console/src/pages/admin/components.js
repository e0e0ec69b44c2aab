// The installed components.

import { admin, path } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { Page, Status, table } from "../../ui/basics.js";
import { loaded } from "../../ui/problem.js";

/** @param {{components: InstalledComponent[]}} list */
const show = ({ components }) =>
  table({
    rows: components.toSorted((first, second) => Number(first.builtIn ?? false) - Number(second.builtIn ?? false)),
    columns: [
      ["Component", ({ name }) => html`<a href=${path`/admin/components/${name}`}>${name}</a>`, "fixed"],
      ["Does", (component) => component.description ?? component.problem, "wide"],
      ["Version", ({ version, builtIn }) => (builtIn ? "Built in" : version), "fixed"],
      ["State", ({ state }) => html`<${Status} status=${state} />`],
    ],
  });

export function Components() {
  const list = useLoad(() => admin("GET", "components"), []);
  return html`
    <${Page} title="Components" about="Each runs in a sandbox, with only the access that you grant"
      tools=${html`<a class="button primary" href="/admin/install">Install</a>`}>
      ${loaded(list, show)}
    <//>`;
}
