// The interface `authority`. A handle is its authority's name behind a prefix.

import { hostError, state } from "./state.js";

const PREFIX = "handle of ";
// Between the names of two authorities, in that of a handle which was narrowed.
const JOINED = " and ";

/** @param {string} handle */
export function nameOf(handle) {
  if (!handle.startsWith(PREFIX)) throw hostError("denied", "that is no handle that this family was given");
  return handle.slice(PREFIX.length);
}

/** @param {string} authority */
export function whyEnded(authority) {
  const reasons = authority.split(JOINED).map((name) => state.endedAuthorities.get(name));
  return reasons.find((reason) => reason !== undefined);
}

/**
 * Runs `work`, which may be `async`, with the authority of that name.
 *
 * @template Result
 * @param {string} name
 * @param {() => Result} work
 * @returns {Result}
 */
export function actingAs(name, work) {
  const before = state.authority;
  const restore = () => {
    state.authority = before;
  };
  state.authority = name;
  let result;
  try {
    result = work();
    return result instanceof Promise ? /** @type {Result} */ (result.finally(restore)) : result;
  } finally {
    if (!(result instanceof Promise)) restore();
  }
}

/**
 * @param {typeof import("chamberlain:component/actions").invoke} invoke
 * @returns {typeof import("chamberlain:component/authority")}
 */
export function authorityWith(invoke) {
  /** @param {string} handle */
  function check(handle) {
    const reason = whyEnded(nameOf(handle));
    if (reason !== undefined) throw hostError("denied", reason, '{"reason":"authority-ended"}');
  }
  return {
    check,
    getHandle: () => PREFIX + state.authority,
    narrow: (handle) => PREFIX + nameOf(handle) + JOINED + state.authority,
    invokeAs(handle, action, input) {
      check(handle);
      return actingAs(nameOf(handle), () => invoke(action, input));
    },
  };
}
