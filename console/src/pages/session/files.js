// The files of a user's workspace, to browse, upload and download.

import { call, path, queryOf, send } from "../../lib/api.js";
import { saveAs } from "../../lib/files.js";
import { size } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { useQuery } from "../../lib/router.js";
import { Empty, Time, table } from "../../ui/basics.js";
import { Button, FormButton } from "../../ui/buttons.js";
import { confirm } from "../../ui/dialogs.js";
import { loaded } from "../../ui/problem.js";

/** @typedef {{name: string, path: string, type: "file" | "directory", size: number, modifiedAt: number}} Entry */

const REFRESH_MS = 5000;

/** @param {{sessionId: string}} props */
export function Files({ sessionId }) {
  const [folder] = useQuery("folder");
  /** @returns {Promise<{entries: Entry[]}>} */
  const list = () => call("workspace.list", { sessionId, path: folder });
  const listing = useLoad(list, [sessionId, folder], REFRESH_MS);
  const routeOf = (/** @type {string} */ file) =>
    path`/api/sessions/${sessionId}/files/` + file.split("/").map(encodeURIComponent).join("/");
  const pageOf = (/** @type {string} */ inner) => location.pathname + queryOf({ folder: inner });

  /** @param {{file: File}} values */
  async function upload({ file }) {
    const exists = (await list()).entries.some((entry) => entry.name === file.name);
    const question = { title: `Replace ${file.name}?`, text: "The file that is there now is lost." };
    if (exists && !(await confirm(question, "Replace"))) return;
    await send(routeOf(folder ? `${folder}/${file.name}` : file.name), { method: "PUT", body: file });
    return { message: `Uploaded ${file.name}.` };
  }

  /** @param {Entry} entry */
  async function download(entry) {
    saveAs(entry.name, await (await send(routeOf(entry.path), {})).blob());
  }

  const steps = folder.split("/").filter(Boolean);
  const isFile = (/** @type {Entry} */ entry) => entry.type === "file";
  const show = (/** @type {{entries: Entry[]}} */ { entries }) =>
    table({
      rows: entries.toSorted((first, second) => Number(isFile(first)) - Number(isFile(second))),
      keyOf: (entry) => entry.path,
      empty: html`<${Empty} title="This folder is empty"><p>Upload a file, and the agent can read it.</p><//>`,
      columns: [
        [
          "Name",
          (entry) => (isFile(entry) ? entry.name : html`<a href=${pageOf(entry.path)}>${entry.name}/</a>`),
          "wide",
        ],
        ["Size", (entry) => isFile(entry) && size(entry.size), "number"],
        ["Changed", (entry) => html`<${Time} at=${entry.modifiedAt} />`, "number"],
        [
          "Download",
          (entry) => isFile(entry) && html`<${Button} label="Download" look="small" run=${() => download(entry)} />`,
          "tools",
        ],
      ],
    });
  return html`
    <div class="section-header">
      <nav class="row" aria-label="Folders">
        <a href=${pageOf("")}>Workspace</a>
        ${steps.map((step, index) => html`/ <a href=${pageOf(steps.slice(0, index + 1).join("/"))}>${step}</a>`)}
      </nav>
      <${FormButton} label="Upload" verb="Upload" fields=${[{ name: "file", type: "file", required: true }]}
        submit=${upload} />
    </div>
    ${loaded(listing, show)}`;
}
