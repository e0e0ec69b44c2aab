// Whether each part of the server works, and what to do if not.

import { Failure, request } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { Page, Status, table } from "../../ui/basics.js";
import { Button } from "../../ui/buttons.js";
import { loaded, withCode } from "../../ui/problem.js";
import { Hosts } from "./hosts.js";

/**
 * @typedef {{status: string, version: string, database: string, isOpenCodeReady: boolean, settingsStale: boolean,
 *   damagedComponents: number, sandbox: {shell: string}}} Report
 */

const REFRESH_MS = 3000;

/** A server that is not ready answers 503, with the same report. @returns {Promise<Report>} */
const readReport = () =>
  request("GET", "/health").catch((error) =>
    error instanceof Failure && error.details.version ? error.details : Promise.reject(error),
  );

/** @param {Report} report @returns {[part: string, status: string, advice: string | false][]} */
function checksOf({ isOpenCodeReady, database, settingsStale, damagedComponents, sandbox }) {
  const isConfined = sandbox.shell === "confined";
  return [
    ["OpenCode", isOpenCodeReady ? "ok" : "starting", !isOpenCodeReady && "if this lasts, run `chamberlain doctor`"],
    [
      "Database",
      database === "ok" ? "ok" : "failing",
      database !== "ok" && `it is ${database}; the server's log says why, and what to do`,
    ],
    [
      "Settings",
      settingsStale ? "failing" : "ok",
      settingsStale && "`settings.json` is broken, and the last good one holds",
    ],
    ["Components", damagedComponents > 0 ? "damaged" : "ok", damagedComponents > 0 && "install the damaged ones again"],
    [
      "Agents' shell",
      isConfined ? "enabled" : sandbox.shell,
      !isConfined && "your own agents have your access, unless `shellSandbox` confines them",
    ],
  ];
}

/** @param {Report} report */
const show = (report) =>
  table({
    rows: checksOf(report),
    columns: [
      ["Part", ([part]) => part, "fixed"],
      ["State", ([, status]) => html`<${Status} status=${status} />`],
      ["Note", ([, , advice]) => advice && withCode(advice), "wide"],
    ],
  });

export function Health() {
  const health = useLoad(readReport, [], REFRESH_MS);
  const asks = { title: "Restart OpenCode?", text: "The turns that your own agents are running are cut short." };
  const restart = html`
    <${Button} label="Restart OpenCode" asks=${asks} run=${() => request("POST", "/api/opencode/restart")} />`;
  const report = health.value;
  const about = report && html`<${Status} status=${report.status} /><span>Version ${report.version}</span>`;
  return html`<${Page} title="Health" about=${about} tools=${restart}>${loaded(health, show)}<${Hosts} /><//>`;
}
