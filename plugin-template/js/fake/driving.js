// Calls the family's actions: for a test, for a wake-up, and for the interface `actions`.

import { actingAs, whyEnded } from "./authority.js";
import { OPERATOR, state } from "./state.js";

/** @import { Wakeup } from "chamberlain:component/storage" */

/** @typedef {{ describe: () => string, invoke: (action: string, input: string) => string | Promise<string> }} App */

/** @type {App | undefined} */
let used;

/**
 * Names the family under test.
 *
 * @param {App} exports
 */
export function use(exports) {
  used = exports;
}

function app() {
  if (!used) throw new Error("the fake host has no family; give it one with host.use");
  return used;
}

/**
 * Calls one of the family's actions by its full name, and returns its result.
 *
 * @param {string} action
 * @param {object} [input]
 */
export async function run(action, input = {}) {
  return JSON.parse(await app().invoke(action, JSON.stringify(input)));
}

/** Fires the timed wake-ups that are due. One that fails stays set, as it would on the real host. */
export async function fireWakeups() {
  for (let due = nextDue(); due; due = nextDue()) {
    const [name, wakeup] = due;
    const { caller } = state;
    state.wakeups.delete(name);
    state.caller = { tag: "component", val: "self" };
    try {
      await fire(name, wakeup);
    } catch (error) {
      if (!state.wakeups.has(name)) state.wakeups.set(name, wakeup);
      throw error;
    } finally {
      state.caller = caller;
    }
  }
}

function nextDue() {
  return [...state.wakeups].find(
    ([, { moment, authority }]) =>
      whyEnded(authority) !== undefined || (moment.tag === "at" && moment.val <= state.now),
  );
}

/**
 * @param {string} name
 * @param {Wakeup & { authority: string }} wakeup
 */
async function fire(name, { action, input, authority }) {
  const reason = whyEnded(authority);
  if (reason === undefined) return actingAs(authority, () => run(action, JSON.parse(input)));

  const manifest = JSON.parse(app().describe());
  for (const trigger of manifest.triggers ?? []) {
    if (trigger.on !== "authority-ended") continue;
    await actingAs(OPERATOR, () => run(`${manifest.name}.${trigger.action}`, { wakeup: name, reason }));
  }
}

/** @type {typeof import("chamberlain:component/actions")} */
export const actions = {
  invoke(action, input) {
    const other = state.actions.get(action);
    if (other) return JSON.stringify(other(/** @type {never} */ (JSON.parse(input))));

    const isOwn = action.startsWith(`${JSON.parse(app().describe()).name}.`);
    const result = isOwn ? app().invoke(action, input) : undefined;
    if (typeof result === "string") return result;
    throw new Error(`the fake host has no synchronous action ${action}; put a function in host.state.actions`);
  },
};
