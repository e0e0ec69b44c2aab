// One component: its state, its access, what it is set up with, and its log.

import { admin, path, queryOf, request } from "../../lib/api.js";
import { size } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { navigate } from "../../lib/router.js";
import { Facts, Page, Section, Status, Time, table } from "../../ui/basics.js";
import { Button } from "../../ui/buttons.js";
import { loaded } from "../../ui/problem.js";
import { access, config, limits, secrets } from "./component-setup.js";

const LOG_REFRESH_MS = 3000;

/** @param {string} name */
function removeButton(name) {
  const asks = { title: `Remove ${name}?`, text: "Its grants and secrets go. Its data stays, for a later install." };
  const remove = () => admin("DELETE", path`components/${name}`).then(() => navigate("/admin/components"));
  return html`<${Button} label="Remove" asks=${asks} run=${remove} />`;
}

/** @param {InstalledComponent} component */
function tools({ name, state, builtIn, canRollBack, origin }) {
  const isEnabled = state !== "disabled";
  const route = path`components/${name}`;
  const disabling = {
    title: `Disable ${name}?`,
    text: "Its actions fail and its timers rest, until it is enabled again.",
  };
  const rolling = { title: `Roll ${name} back?`, text: "It gets its earlier version, with the grants that this had." };
  const rollBack = () => admin("POST", `${route}/rollback`);
  return html`
    ${!builtIn && html`<a class="button" href="/admin/install${queryOf({ address: origin?.address })}">Upgrade</a>`}
    ${canRollBack && html`<${Button} label="Roll back" asks=${rolling} run=${rollBack} />`}
    <${Button} label=${isEnabled ? "Disable" : "Enable"} asks=${isEnabled && disabling}
      run=${() => admin("PUT", `${route}/enabled`, { enabled: !isEnabled })} />
    ${!builtIn && removeButton(name)}`;
}

/** @param {{name: string}} props */
function Log({ name }) {
  /** @type {Loading<{time: number, action: string, message: string}[]>} */
  const log = useLoad(() => request("GET", path`/api/components/${name}/log`), [name], LOG_REFRESH_MS);
  return loaded(log, (lines) =>
    table({
      rows: lines.toReversed(),
      empty: html`<p class="muted">It has logged nothing since the server started.</p>`,
      columns: [
        ["Action", (line) => line.action, "fixed"],
        ["Message", (line) => line.message, "wide"],
        ["When", (line) => html`<${Time} at=${line.time} />`, "number"],
      ],
    }),
  );
}

/** @param {InstalledComponent} component */
function details(component) {
  const facts = [
    ["Version", component.builtIn ? `${component.version}, built in` : component.version],
    ["From", component.origin?.address],
    ["SHA-256", html`<code>${component.digest}</code>`],
    ["Stored", size(component.storedBytes)],
    ["Actions", html`<a href="/actions${queryOf({ query: `${component.name}.` })}">Try them</a>`],
  ];
  return html`
    <${Facts} facts=${facts} />
    ${[access, config, secrets, limits].map((section) => section(component))}
    <${Section} title="Log"><${Log} name=${component.name} /><//>`;
}

/** @param {{name: string}} props */
export function Component({ name }) {
  /** @type {Loading<InstalledComponent>} */
  const found = useLoad(() => admin("GET", path`components/${name}`), [name]);
  const component = found.value;
  // One whose record cannot be read can still be removed.
  const isDamaged = found.failure?.code === "failed";
  return html`
    <${Page} title=${name} parent=${["/admin/components", "Components"]}
      tools=${component ? tools(component) : isDamaged && removeButton(name)}
      about=${component && html`<${Status} status=${component.state} /><span>${component.description}</span>`}>
      ${loaded(found, details)}
    <//>`;
}
