// Answers each function of the host: with what a test has scripted, else from memory, else not at all.

import * as wit from "../tools/wit.js";
import { authorityWith } from "./authority.js";
import { call } from "./call.js";
import { actions } from "./driving.js";
import { events } from "./events.js";
import { files } from "./files.js";
import { http } from "./http.js";
import { state } from "./state.js";
import { spaces, storage } from "./storage.js";

const authority = authorityWith((...values) => String(answer("actions", "invoke", values)));

export const IN_MEMORY = { actions, authority, call, events, files, http, spaces, storage };

/**
 * Queues one answer for each coming use of a function, such as `sessions.getStatus`.
 *
 * @param {string} name
 * @param {unknown[]} answers Each is a value to return, an error to throw, or a function to call with the arguments.
 */
export function script(name, ...answers) {
  const [owner, own] = name.split(".");
  if (!wit.interfaces[owner]?.[own]) throw new Error(`the host has no function ${name}; wit/ has them all`);
  state.answers.set(name, [...(state.answers.get(name) ?? []), ...answers]);
}

/**
 * @param {string} owner
 * @param {string} own
 * @param {unknown[]} values
 * @returns {unknown}
 */
function answer(owner, own, values) {
  const name = `${owner}.${own}`;
  state.calls.push([name, ...values]);
  const queue = state.answers.get(name) ?? [];
  if (queue.length > 0) {
    const next = queue.shift();
    if (next instanceof Error) throw next;
    return typeof next === "function" ? next(...values) : next;
  }
  const inMemory = Reflect.get(IN_MEMORY, owner)?.[own];
  if (!inMemory) throw new Error(`the fake host has no answer for ${name}; give it one with host.script("${name}", …)`);
  return inMemory(...values);
}

/** @param {string} owner */
function functionsOf(owner) {
  const names = Object.keys(wit.interfaces[owner]);
  return Object.fromEntries(
    names.map((own) => [own, (/** @type {unknown[]} */ ...values) => answer(owner, own, values)]),
  );
}

export const interfaces = /** @type {typeof IN_MEMORY & Record<string, object>} */ (
  Object.fromEntries(Object.keys(wit.interfaces).map((owner) => [owner, functionsOf(owner)]))
);
