// What a page shows while it has nothing else: that it is loading, or what went wrong and what to do.

import { me } from "../lib/account.js";
import { admin, announceChange, Failure, path } from "../lib/api.js";
import { capitalized } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { confirm, openDialog, toast } from "./dialogs.js";

/** The server quotes commands in backticks. @param {string} message */
export function withCode(message) {
  const parts = capitalized(message).split("`");
  return parts.map((part, index) => (index % 2 === 1 ? html`<code>${part}</code>` : part));
}

/**
 * Asks in the server's own words. A component can claim to lack anything, so it must be among that one's needs.
 * @param {string} name @param {string} grant
 */
async function offerGrant(name, grant) {
  /** @type {InstalledComponent} */
  const { meanings } = await admin("GET", path`components/${name}`);
  const meaning = Object.hasOwn(meanings, grant) ? meanings[grant] : `use ${grant}`;
  const question = { title: `Give ${name} the grant ${grant}?`, text: `That lets it ${meaning}, in every project.` };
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
