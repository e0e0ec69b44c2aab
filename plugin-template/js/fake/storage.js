// The interfaces `spaces` and `storage`. The latter is the former, in the user's space.

import { nameOf } from "./authority.js";
import { hostError, state } from "./state.js";

/** @import { Change, Key, Space } from "chamberlain:component/spaces" */
/** @import { Step } from "chamberlain:component/storage" */

// What the real host counts for a key beyond its bytes, and its default limit.
const KEY_OVERHEAD = 32;
const LIMIT = 64n << 20n;
const SEALED = "sealed ";

/** @param {Space} space */
function keysOf(space) {
  if (space === "user") return state.storage;
  if (space === "deployment") return state.deploymentStorage;
  const id = state.scope?.project?.id;
  if (id === undefined) throw hostError("invalid-input", "the project's space needs a scope that is in a project");
  const keys = state.projectStorage.get(id) ?? new Map();
  state.projectStorage.set(id, keys);
  return keys;
}

/** @param {Change} change */
function apply({ tag, val }) {
  if (tag === "check" && spaces.get(val[0])?.join() !== val[1]?.join()) {
    throw hostError("conflict", `${val[0].name} has changed`);
  }
  if (tag === "put") keysOf(val[0].space).set(val[0].name, val[1]);
  if (tag === "delete") keysOf(val.space).delete(val.name);
  if (tag === "cancel-wakeup") state.wakeups.delete(val);
  if (tag === "publish") state.publications.push(val);
  if (tag === "wake") {
    const authority = val.authority === undefined ? state.authority : nameOf(val.authority);
    state.wakeups.set(val.name, { ...val.wakeup, authority });
  }
}

/** @type {typeof import("chamberlain:component/spaces")} */
export const spaces = {
  get: ({ space, name }) => keysOf(space).get(name),

  scan(prefix, after, limit) {
    const items = [...keysOf(prefix.space)].map(([key, value]) => ({ key, value }));
    const found = items.filter(({ key }) => key.startsWith(prefix.name) && (after === undefined || key > after));
    return found.sort((one, other) => (one.key < other.key ? -1 : 1)).slice(0, limit);
  },

  commit(changes) {
    const { storage, projectStorage, deploymentStorage, wakeups, publications } = state;
    const before = structuredClone({ storage, projectStorage, deploymentStorage, wakeups, publications });
    try {
      changes.forEach(apply);
    } catch (error) {
      Object.assign(state, before);
      throw error;
    }
  },

  seal: (text) => SEALED + text,

  unseal(sealed) {
    if (!sealed.startsWith(SEALED)) throw hostError("denied", "this family has not sealed that");
    return sealed.slice(SEALED.length);
  },
};

/**
 * @param {string} name
 * @returns {Key}
 */
const userKey = (name) => ({ space: "user", name });

/**
 * @param {Step} step
 * @returns {Change}
 */
function changeOf({ tag, val }) {
  if (tag === "check") return { tag, val: [userKey(val[0]), val[1]] };
  if (tag === "put") return { tag, val: [userKey(val.key), val.value] };
  if (tag === "delete") return { tag, val: userKey(val) };
  if (tag === "wake") return { tag, val: { name: val[0], wakeup: val[1] } };
  return { tag, val };
}

/** @param {[string, Uint8Array][]} items */
function sizeOf(items) {
  return BigInt(items.reduce((sum, [key, value]) => sum + KEY_OVERHEAD + Buffer.byteLength(key) + value.length, 0));
}

/** @type {typeof import("chamberlain:component/storage")} */
export const storage = {
  get: (key) => spaces.get(userKey(key)),
  scan: (prefix, after, limit) => spaces.scan(userKey(prefix), after, limit),
  commit: (steps) => spaces.commit(steps.map(changeOf)),
  measure: (prefix) => sizeOf([...state.storage].filter(([key]) => key.startsWith(prefix))),

  getUsage() {
    const all = [state.storage, state.deploymentStorage, ...state.projectStorage.values()];
    return { used: sizeOf(all.flatMap((keys) => [...keys])), limit: LIMIT };
  },

  fireWakeup(name) {
    const moment = state.wakeups.get(name)?.moment;
    if (moment?.tag !== "at") return false;
    if (moment.val > state.now) moment.val = state.now;
    return true;
  },
};
