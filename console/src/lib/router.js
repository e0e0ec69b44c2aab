// The address is the state: a page, and in its query all that the page is filtered by.

import { useEffect, useState } from "./html.js";

/** @param {string} url @param {{replace?: boolean}} [options] */
export function navigate(url, { replace = false } = {}) {
  if (replace) history.replaceState(null, "", url);
  else history.pushState(null, "", url);
  dispatchEvent(new Event("popstate"));
}

/** Renders again whenever the address changes. */
export function useLocation() {
  const [, setAddress] = useState(location.href);
  useEffect(() => {
    const update = () => setAddress(location.href);
    addEventListener("popstate", update);
    update();
    return () => removeEventListener("popstate", update);
  }, []);
  return location;
}

/** @param {string} name @returns {[string, (value: string) => void]} */
export function useQuery(name) {
  const value = new URLSearchParams(useLocation().search).get(name) ?? "";
  /** @param {string} next */
  const set = (next) => {
    const url = new URL(location.href);
    if (next) url.searchParams.set(name, next);
    else url.searchParams.delete(name);
    // A place in one list means nothing in another.
    url.searchParams.delete("cursor");
    navigate(url.href, { replace: true });
  };
  return [value, set];
}

/** A `%` that was typed by hand stays as it is. @param {string} segment */
function decoded(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/** The values of the pattern's `:names`, or null. @param {string} pattern @param {string} path */
export function match(pattern, path) {
  const wanted = pattern.split("/").filter(Boolean);
  const given = path.split("/").filter(Boolean);
  if (wanted.length !== given.length) return null;
  /** @type {Record<string, string>} */
  const values = {};
  for (const [index, part] of wanted.entries()) {
    if (part.startsWith(":")) values[part.slice(1)] = decoded(given[index]);
    else if (part !== given[index]) return null;
  }
  return values;
}

/** Lets plain links lead to pages without a load. @param {MouseEvent} event */
export function followLink(event) {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  const wantsNewTab = event.button !== 0 || event.ctrlKey || event.metaKey || event.shiftKey;
  if (!link || link.target || link.download || link.origin !== location.origin || link.hash || wantsNewTab) return;
  event.preventDefault();
  navigate(link.href);
}
