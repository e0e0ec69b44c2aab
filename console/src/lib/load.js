// Reads from the server for a page, and keeps that fresh.

import { Failure, happenings } from "./api.js";
import { useLayoutEffect, useRef, useState } from "./html.js";

const OFFLINE_RETRY_MS = 2000;

/**
 * It reads again after every change, and when a dependency changes. The last value stays meanwhile, and also when a
 * read fails. A hidden tab asks nothing.
 * @template T
 * @param {() => Promise<T>} load @param {unknown[]} dependencies @param {number} [everyMs]
 * @returns {Loading<T>}
 */
export function useLoad(load, dependencies, everyMs) {
  const [outcome, setOutcome] = useState(/** @type {{value?: T, failure?: Failure}} */ ({}));
  const reload = useRef(() => {});

  // A plain effect would wait for the next frame before it asks.
  useLayoutEffect(() => {
    let newest = 0;
    let timer = 0;
    const readIfSeen = () => document.hidden || read();
    async function read() {
      const own = ++newest;
      clearTimeout(timer);
      const next = await load().then(
        (value) => ({ value, failure: undefined }),
        (error) => ({ failure: Failure.of(error) }),
      );
      if (own !== newest) return;
      setOutcome((before) => ({ ...before, ...next }));
      const delay = next.failure?.code === "offline" ? OFFLINE_RETRY_MS : everyMs;
      if (delay) timer = window.setTimeout(readIfSeen, delay);
    }

    reload.current = read;
    happenings.addEventListener("changed", read);
    document.addEventListener("visibilitychange", readIfSeen);
    read();
    return () => {
      newest = -1;
      reload.current = () => {};
      clearTimeout(timer);
      happenings.removeEventListener("changed", read);
      document.removeEventListener("visibilitychange", readIfSeen);
    };
  }, dependencies);

  return { ...outcome, reload: () => reload.current() };
}

/**
 * Lets the loads of one page ask once: a caller joins the read for its key that is under way. No answer is kept.
 * @template T
 * @param {(key: string) => Promise<T>} read @returns {(key?: string) => Promise<T>}
 */
export function shared(read) {
  /** @type {Map<string, Promise<T>>} */
  const underWay = new Map();
  return (key = "") => {
    const answer = underWay.get(key) ?? read(key).finally(() => underWay.delete(key));
    underWay.set(key, answer);
    return answer;
  };
}
