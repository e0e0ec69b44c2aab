// What a page shows while it has nothing else: that it is loading, or what went wrong and what to do.

import { me } from "../lib/account.js";
import { admin, announceChange, Failure, path } from "../lib/api.js";
import { capitalized, unmasked } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { confirm, openDialog, toast } from "./dialogs.js";

/** The server quotes commands in backticks. @param {string} message */
export function withCode(message) {
  const parts = capitalized(message).split("`");
  return parts.map((part, index) => (index % 2 === 1 ? html`<code>${part}</code>` : part));
}

/**
 * A component can ask for anything, so the operator is told what it has declared, in the server's own words.
 * @param {string} name @param {string} grant
 */
async function offerGrant(name, grant) {
  /** @type {InstalledComponent} */
  const { needs, meanings } = await admin("GET", path`components/${name}`);
  const kindOf = (/** @type {string} */ whole) => whole.split("=")[0];
  const declared = needs.includes(grant) ? [grant] : needs.filter((need) => kindOf(need) === kindOf(grant));
  if (declared.length === 0) throw new Error(`${name} has not declared that it needs ${grant}`);
  const text = `It has declared that it needs to ${declared.map((need) => meanings[need]).join(", and to ")}.
    This gives it exactly ${unmasked(grant)}, in every project.`;
  const question = { title: `Give ${name} this access?`, text };
  if (!(await confirm(question, "Grant"))) return false;
  toast((await admin("POST", path`components/${name}/grant`, { grants: [grant] })).message);
  announceChange();
  return true;
}

/** @param {{failure: Failure, retry?: () => void}} props */
export function Problem({ failure, retry }) {
  const [granted, setGranted] = useState(/** @type {Failure | null} */ (null));
  const { component, grant } = failure.details;
  const canGrant = me.operator && typeof component === "string" && typeof grant === "string";
  const give = () => offerGrant(component, grant).then((isGiven) => isGiven && setGranted(failure), report);
  if (granted === failure) return html`<p class="notice good" role="status">It has the grant now. Try again.</p>`;
  return html`
    <div class="notice bad" role="alert">
      <p>${withCode(failure.message)}</p>
      ${canGrant && html`<button type="button" class="small" onClick=${give}>Grant ${grant}…</button>`}
      ${retry && html`<button type="button" class="small" onClick=${retry}>Try again</button>`}
    </div>`;
}

/** For a failure that has no place on the page. @param {unknown} error */
export function report(error) {
  openDialog(
    "That did not work",
    (close) => html`
      <${Problem} failure=${Failure.of(error)} />
      <div class="row end"><button onClick=${() => close()}>Close</button></div>`,
  );
}

/**
 * What was loaded before stays in view under a failure.
 * @template T
 * @param {Loading<T>} loading @param {(value: T) => Children} show
 */
export function loaded({ value, failure, reload }, show) {
  if (value === undefined && !failure) return html`<p class="loading" role="status">Loading…</p>`;
  return [failure && html`<${Problem} failure=${failure} retry=${reload} />`, value !== undefined && show(value)];
}
