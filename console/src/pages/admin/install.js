// Installs or upgrades a component. Nothing is installed until the operator has agreed to the server's review of it.

import { admin, path } from "../../lib/api.js";
import { base64Of } from "../../lib/files.js";
import { html, useState } from "../../lib/html.js";
import { navigate, useQuery } from "../../lib/router.js";
import { Page, Section } from "../../ui/basics.js";
import { Button } from "../../ui/buttons.js";
import { Form } from "../../ui/form.js";

/**
 * @typedef {{name: string, version: string, manifestDigest: string, summary: string, additions: string[],
 *   warnings: string[]}} Review
 */
/** @typedef {{request: object, review: Review, warning?: string}} Reviewed */

const MAX_FILE_BYTES = 64 * 2 ** 20;

/** @param {string} address @returns {Field[]} */
const fieldsWith = (address) => [
  { name: "file", label: "From a file", type: "file", help: "A WebAssembly component" },
  {
    name: "address",
    label: "Or from a registry",
    value: address,
    placeholder: "oci://registry.example.com/team/notes:1.0.0",
  },
  {
    name: "key",
    label: "Public key",
    rare: true,
    multiline: true,
    help: "A cosign key in PEM. It must have signed this, and every upgrade",
  },
  { name: "sha256", label: "SHA-256", rare: true, help: "Refuse a file with any other digest" },
  { name: "name", rare: true, help: "For a stock component, which was not made for Chamberlain" },
  { name: "replaceBuiltIn", label: "Let it take a built-in's place", type: "boolean", rare: true },
];

/** @param {Record<string, Json>} values @returns {Promise<Reviewed>} */
async function reviewOf({ file, address, ...options }) {
  if (Boolean(file) === Boolean(address)) throw new Error("choose a file or give an address, and not both");
  if (file?.size > MAX_FILE_BYTES) throw new Error("a component has at most 64 MiB");
  const { warning, ...source } = file ? { wasm: await base64Of(file) } : await admin("POST", "downloads", { address });
  const request = { ...source, ...options };
  return { request, warning, review: await admin("POST", "components", { ...request, dryRun: true }) };
}

/** @param {Reviewed} reviewed @param {() => void} cancel */
function agreement({ request, review, warning }, cancel) {
  async function install() {
    await admin("POST", "components", { ...request, reviewed: review.manifestDigest });
    navigate(path`/admin/components/${review.name}`);
    return { message: `Installed ${review.name} ${review.version}.` };
  }
  const warnings = warning ? [warning, ...review.warnings] : review.warnings;
  return html`
    ${warnings.map((text) => html`<p class="notice warning">${text}</p>`)}
    <${Section} title="What it may do that it cannot now">
      <ul>${review.additions.map((line) => html`<li>${line}</li>`)}</ul>
      ${review.additions.length === 0 && html`<p class="muted">Nothing. It asks for no new access.</p>`}
    <//>
    <${Section} title="All about ${review.name} ${review.version}">
      <div class="stack">
        <pre class="block">${review.summary}</pre>
        <div class="row"><${Button} label="Install with this access" look="primary" run=${install} /><button
          onClick=${cancel}>Cancel</button></div>
      </div>
    <//>`;
}

export function Install() {
  const [address] = useQuery("address");
  const [reviewed, setReviewed] = useState(/** @type {Reviewed | null} */ (null));
  const review = async (/** @type {Record<string, Json>} */ values) => setReviewed(await reviewOf(values));
  return html`
    <${Page} title="Install a component" parent=${["/admin/components", "Components"]}
      about="One that has an installed component's name upgrades that">
      <div hidden=${reviewed !== null}><${Form} fields=${fieldsWith(address)} verb="Review" submit=${review} /></div>
      <div aria-live="polite">${reviewed && agreement(reviewed, () => setReviewed(null))}</div>
    <//>`;
}
