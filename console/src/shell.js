// The frame around every page: the navigation, and the page that the address names.

import { me, myName, signOut } from "./lib/account.js";
import { html, useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from "./lib/html.js";
import { match, useLocation } from "./lib/router.js";
import { EVERYONES, OPERATORS, ROUTES } from "./routes.js";
import { Empty, Page } from "./ui/basics.js";
import { Button } from "./ui/buttons.js";

/** @typedef {(props: Record<string, string>) => Children} PageComponent */

/** @type {Map<import("./routes.js").Route, PageComponent>} */
const prepared = new Map();

/** @param {string} pathname */
const routeOf = (pathname) => ROUTES.find(({ pattern }) => match(pattern, pathname));

/** @param {string} pathname */
export async function preparePage(pathname) {
  const route = routeOf(pathname);
  if (route) prepared.set(route, (await import(`./pages/${route.module}.js`))[route.page]);
}

/** @param {{title: string, children: Children}} props */
const DeadEnd = ({ title, children }) =>
  html`<${Page} title=${title}><${Empty} title="Nothing to show">${children}<//><//>`;

/** @param {{pathname: string}} props */
function CurrentPage({ pathname }) {
  const [crash] = useErrorBoundary();
  const route = routeOf(pathname);
  const [, setPreparedPath] = useState("");
  useLayoutEffect(() => {
    if (route && !prepared.has(route)) preparePage(pathname).then(() => setPreparedPath(pathname));
  }, [route]);

  if (!route) return html`<${DeadEnd} title="No such page"><p>Check the address, or go <a href="/">home</a>.</p><//>`;
  if (pathname.startsWith("/admin/") && !me.operator) {
    return html`<${DeadEnd} title="For the operator"><p>Only the operator sees this. Go <a href="/">home</a>.</p><//>`;
  }
  if (crash) {
    return html`
      <${DeadEnd} title="This page did not load">
        <p>${String(crash)}</p>
        <button onClick=${() => location.reload()}>Load it again</button>
      <//>`;
  }
  const page = prepared.get(route);
  if (!page) return html`<p class="loading" role="status">Loading…</p>`;
  return html`<${page} ...${match(route.pattern, pathname)} />`;
}

/** @param {import("./routes.js").Entry[]} entries @param {string} pathname */
function links(entries, pathname) {
  return entries.map(([url, label, alsoAt]) => {
    const isCurrent = pathname === url || pathname === alsoAt || pathname.startsWith(`${url}/`);
    return html`<a href=${url} aria-current=${isCurrent ? "page" : undefined}>${label}</a>`;
  });
}

export function Shell() {
  const { pathname } = useLocation();
  const [isMenuOpen, setMenuOpen] = useState(false);
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  const shown = useRef(pathname);

  // As after a real load, the keyboard and screen readers go on from the top of the new page.
  useEffect(() => {
    if (shown.current === pathname) return;
    shown.current = pathname;
    setMenuOpen(false);
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [pathname]);

  return html`
    <a class="skip" href="#main">Skip to the page</a>
    <header class="sidebar">
      <div class="brand">
        <span class="logo" />Chamberlain
        <button class="menu" aria-expanded=${isMenuOpen} onClick=${() => setMenuOpen(!isMenuOpen)}>Menu</button>
      </div>
      <nav aria-label="Pages" class=${isMenuOpen ? "open" : ""}>
        <a class="button" href="/sessions/new">New session</a>
        ${links(EVERYONES, pathname)}
        ${me.operator && html`<span class="group">Operate</span>${links(OPERATORS, pathname)}`}
        <div class="account">
          <span>${myName()}</span>
          <${Button} label="Sign out" look="small" run=${signOut} />
        </div>
      </nav>
    </header>
    <main id="main" tabindex="-1" ref=${main}><${CurrentPage} key=${pathname} pathname=${pathname} /></main>`;
}
