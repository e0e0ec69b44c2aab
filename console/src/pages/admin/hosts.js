// The hosts that share the database. A server with a store of its own shows nothing here.

import { admin, path } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { Section, Status, table } from "../../ui/basics.js";
import { Button } from "../../ui/buttons.js";

/** @typedef {{name: string, state: string, users: number, runtimes: number, calls: number, differs: string[]}} Host */

const REFRESH_MS = 3000;

/** @param {Host} host */
function controlOf({ name, state }) {
  const setDraining = (/** @type {boolean} */ draining) => admin("PUT", path`hosts/${name}/draining`, { draining });
  if (state === "draining") return html`<${Button} label="Resume" run=${() => setDraining(false)} />`;
  if (state !== "down") return html`<${Button} label="Drain" run=${() => setDraining(true)} />`;
  const asks = { title: `Remove ${name}?`, text: "Its sessions and its users' workspaces are given up for good." };
  return html`<${Button} label="Remove" asks=${asks} run=${() => admin("DELETE", path`hosts/${name}`)} />`;
}

export function Hosts() {
  /** @type {Host[]} */
  const hosts = useLoad(() => admin("GET", "hosts"), [], REFRESH_MS).value?.hosts ?? [];
  if (hosts.length === 0) return null;
  const rows = table({
    rows: hosts,
    columns: [
      ["Name", (host) => host.name, "fixed"],
      ["State", (host) => html`<${Status} status=${host.state} />`],
      ["Users", (host) => host.users, "number"],
      ["Runtimes", (host) => host.runtimes, "number"],
      ["Calls", (host) => host.calls, "number"],
      ["Differs in", (host) => host.differs.join(", "), "wide"],
      ["Change", controlOf],
    ],
  });
  return html`<${Section} title="Hosts">${rows}<//>`;
}
