// A search box that keeps its words in the address.

import { html, useEffect, useState } from "../lib/html.js";
import { useQuery } from "../lib/router.js";

const TYPING_PAUSE_MS = 200;

/** @param {{label: string, name?: string}} props */
export function Search({ label, name = "query" }) {
  const [query, setQuery] = useQuery(name);
  const [typed, setTyped] = useState(query);
  useEffect(() => {
    if (typed === query) return;
    const timer = setTimeout(() => setQuery(typed), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  useEffect(() => setTyped(query), [query]);

  const type = (/** @type {{currentTarget: HTMLInputElement}} */ event) => setTyped(event.currentTarget.value);
  return html`<input type="search" aria-label=${label} placeholder=${label} value=${typed} onInput=${type} />`;
}
