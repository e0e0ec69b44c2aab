// The sections in which the operator decides what a component has: grants, config, secrets and limits.

import { admin, path } from "../../lib/api.js";
import { capitalized, count } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { Section, Status, table } from "../../ui/basics.js";
import { Button, FormButton } from "../../ui/buttons.js";
import { projectChoices } from "../../ui/project.js";

/** @param {string} name @param {string} part */
const routeOf = (name, part) => path`components/${name}/${part}`;

/** @param {string} name @param {string} need */
function grantButton(name, need) {
  /** @type {Field[]} */
  const fields = [
    { name: "grant", required: true, value: need, help: "A path or a host can be made narrower" },
    {
      name: "projects",
      label: "Only in",
      type: "list",
      choices: projectChoices(),
      help: "With none, it holds everywhere",
    },
  ];
  const give = (/** @type {Record<string, Json>} */ { grant, projects }) =>
    admin("POST", routeOf(name, "grant"), { grants: [grant], projects });
  return html`<${FormButton} label="Grant" title="Grant ${name} access" look="small" verb="Grant" fields=${fields}
    submit=${give} />`;
}

/** @param {InstalledComponent} component */
export function access({ name, needs, grants, meanings }) {
  const held = new Map(grants.map(({ grant, projects }) => [grant, projects]));
  const where = (/** @type {string} */ grant) =>
    held.has(grant)
      ? html`<${Status} status="enabled" label=${held.get(grant) ? "In some projects" : "Granted"} /><small>
        ${held.get(grant)?.join(", ")}</small>`
      : html`<${Status} status="withheld" label="Not granted" />`;
  const revoke = (/** @type {string} */ grant) => html`
    <${Button} label="Revoke" look="small" run=${() => admin("POST", routeOf(name, "revoke"), { grants: [grant] })}
      asks=${{ title: `Revoke ${grant}?`, text: `Then ${name} can no longer ${meanings[grant]}.` }} />`;
  const rows = table({
    rows: [...new Set([...needs, ...held.keys()])],
    keyOf: (grant) => grant,
    empty: html`<p class="muted">It asks for no access.</p>`,
    columns: [
      ["Lets it", (grant) => html`${capitalized(meanings[grant])}<small><code>${grant}</code></small>`, "wide"],
      ["State", where],
      ["Change", (grant) => (held.has(grant) ? revoke(grant) : grantButton(name, grant)), "tools"],
    ],
  });
  return html`<${Section} title="Access">${rows}<//>`;
}

/** @param {InstalledComponent} component */
export function config({ name, config: values, declaredConfig }) {
  const declared = new Map(declaredConfig.map((key) => [key.name, key]));
  const set = new Map(Object.entries(values));
  const save = (/** @type {object} */ members) => admin("PUT", routeOf(name, "config"), members);
  const edit = (/** @type {string} */ key) => html`
    <${FormButton} label="Set" title=${key} look="small"
      submit=${(/** @type {object} */ typed) => save({ key, ...typed })}
      fields=${[{ name: "value", value: set.get(key), help: "Empty takes the value back" }]} />`;
  const unset = (/** @type {string} */ key) =>
    declared.get(key)?.required
      ? html`<${Status} status="waiting" label="Needs a value" />`
      : html`<span class="muted">${declared.get(key)?.default ?? "Not set"}</span>`;
  const rows = table({
    rows: [...new Set([...declared.keys(), ...set.keys()])],
    keyOf: (key) => key,
    empty: html`<p class="muted">It declares none.</p>`,
    columns: [
      ["Key", (key) => html`<code>${key}</code><small>${declared.get(key)?.description}</small>`, "wide"],
      ["Value", (key) => set.get(key) ?? unset(key)],
      ["Change", edit, "tools"],
    ],
  });
  const fields = ["key", "value"].map((member) => ({ name: member, required: true }));
  const add =
    declared.size === 0 && html`<${FormButton} label="Add a key" look="small" fields=${fields} submit=${save} />`;
  return html`<${Section} title="Config" tools=${add}>${rows}<//>`;
}

/** @param {InstalledComponent} component */
export function secrets({ name, secrets: stored, declaredSecrets }) {
  const declared = new Map(declaredSecrets.map((secret) => [secret.name, secret]));
  const hosts = new Map(stored.map((secret) => [secret.name, secret.host]));
  /** @param {string} label @param {string} [secret] */
  function setButton(label, secret) {
    const wanted = declared.get(secret ?? "");
    /** @type {Field[]} */
    const fields = [
      ...(secret ? [] : [{ name: "secret", label: "Name", required: true }]),
      {
        name: "value",
        required: true,
        secret: true,
        help: "Nobody can read it again, and the component never sees it",
      },
      {
        name: "host",
        required: true,
        value: hosts.get(secret ?? "") ?? wanted?.host ?? "",
        help: "The only host that it is sent to",
      },
      { name: "inUrl", label: "Let it be put into the URL", type: "boolean", value: wanted?.inUrl },
    ];
    const save = (/** @type {object} */ typed) => admin("PUT", routeOf(name, "secrets"), { secret, ...typed });
    return html`<${FormButton} label=${label} title=${secret ?? label} look="small" fields=${fields} submit=${save} />`;
  }
  const remove = (/** @type {string} */ secret) => html`
    <${Button} label="Remove" look="small" run=${() => admin("DELETE", routeOf(name, "secrets"), { secret })}
      asks=${{ title: `Remove ${secret}?`, text: "Its value is lost." }} />`;
  const rows = table({
    rows: [...new Set([...declared.keys(), ...hosts.keys()])],
    keyOf: (secret) => secret,
    empty: html`<p class="muted">It declares none.</p>`,
    columns: [
      ["Secret", (secret) => html`<code>${secret}</code><small>${declared.get(secret)?.description}</small>`, "wide"],
      ["Sent to", (secret) => hosts.get(secret) ?? html`<span class="muted">Not set</span>`, "fixed"],
      ["Change", (secret) => [setButton("Set", secret), hosts.has(secret) && remove(secret)], "tools"],
    ],
  });
  return html`<${Section} title="Secrets" tools=${declared.size === 0 && setButton("Add a secret")}>${rows}<//>`;
}

/** @param {InstalledComponent} component */
export function limits({ name, limits: values }) {
  const help = "Empty restores the component's own";
  const edit = (/** @type {string} */ limit) => html`
    <${FormButton} label="Set" title=${limit} look="small"
      fields=${[{ name: "value", type: "integer", minimum: 1, value: values[limit], help }]}
      submit=${(/** @type {object} */ typed) => admin("PUT", routeOf(name, "limits"), { limit, ...typed })} />`;
  const rows = table({
    rows: Object.keys(values),
    columns: [
      ["Limit", (limit) => html`<code>${limit}</code>`, "wide"],
      ["Value", (limit) => count(values[limit]), "number"],
      ["Change", edit, "tools"],
    ],
  });
  return html`<${Section} title="Limits">${rows}<//>`;
}
