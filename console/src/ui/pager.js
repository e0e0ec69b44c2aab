// Links between the pages of a long list. The browser's Back leads to the page before.

import { html } from "../lib/html.js";
import { useLocation } from "../lib/router.js";

/** @param {{next?: string}} props */
export function Pager({ next }) {
  const url = new URL(useLocation().href);
  const isFirst = !url.searchParams.has("cursor");
  url.searchParams.delete("cursor");
  const first = url.href;
  url.searchParams.set("cursor", next ?? "");
  return html`
    <div class="row end pager">
      ${!isFirst && html`<a class="button" href=${first}>First page</a>`}
      ${next && html`<a class="button" href=${url.href} onClick=${() => scrollTo(0, 0)}>Next page</a>`}
    </div>`;
}
