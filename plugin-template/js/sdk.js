// Turns plain functions into a Chamberlain component: its manifest, dispatch, failures and storage.

import * as call from "chamberlain:component/call@1.1.0";
import * as spaces from "chamberlain:component/spaces@1.1.0";

/** @import { Space } from "chamberlain:component/spaces@1.1.0" */

/** @import { Code, Failure } from "chamberlain:component/types@1.1.0" */

// Each round, one of the contending calls commits, so at least this many may contend.
const MAX_ATTEMPTS = 100;

/**
 * Members that these types do not name, such as `limits`, `readOnly` or `maxLength`, go into the manifest as they are.
 *
 * @typedef {Record<string, unknown>} Members
 * @typedef {"string" | "integer" | "number" | "boolean" | "enum" | "list"} Kind
 * @typedef {Members & { name: string, type: Kind, description?: string, required?: boolean }} Parameter
 * @typedef {Members & {
 *   name: string,
 *   title: string,
 *   run: (input: never) => object,
 *   audience?: "agents" | "operator" | "person" | "component",
 *   scope?: "none" | "optional" | "directory" | "project",
 *   parameters?: Parameter[],
 *   show?: object[],
 *   quiet?: string[],
 * }} Action
 * @typedef {Members & {
 *   name: string,
 *   version: string,
 *   description: string,
 *   requires?: ("authority" | "events" | "person" | "review" | "spaces")[],
 *   needs?: string[],
 *   actions: Action[],
 * }} Family
 */

/**
 * An error that reaches the caller with this code, as those that host functions throw do.
 *
 * @param {Code} code
 * @param {string} message
 * @param {object} [details]
 * @returns {Error & { payload: Failure }}
 */
export function failure(code, message, details) {
  return Object.assign(new Error(message), { payload: { code, message, details: JSON.stringify(details) } });
}

/**
 * The failure that a host function's error, or one from `failure`, carries.
 *
 * @param {unknown} error
 * @returns {Failure | undefined}
 */
export function failureOf(error) {
  const payload = /** @type {{ payload?: Failure } | undefined} */ (error)?.payload;
  return typeof payload?.code === "string" && typeof payload.message === "string" ? payload : undefined;
}

/**
 * A view with one line for each label, showing the result's member at that path.
 *
 * @param {Record<string, string>} paths
 * @returns {object}
 */
export function fields(paths) {
  return { view: "fields", fields: Object.entries(paths).map(([label, path]) => ({ label, path })) };
}

/**
 * Stores `change` of the key's JSON value, or of `initial`, and returns it.
 * When another call writes the key first, `change` runs again on the newer value, so it must have no side effects.
 *
 * @template Value
 * @param {string} name
 * @param {Value} initial
 * @param {(value: Value) => Value} change
 * @param {Space} [space] The shared ones need the grant `storage.project` or `storage.deployment`.
 * @returns {Value}
 */
export function update(name, initial, change, space = "user") {
  const key = { space, name };
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt += 1) {
    const stored = spaces.get(key);
    const value = change(stored === undefined ? initial : JSON.parse(new TextDecoder().decode(stored)));
    try {
      spaces.commit([
        { tag: "check", val: [key, stored] },
        { tag: "put", val: [key, new TextEncoder().encode(JSON.stringify(value))] },
      ]);
      return value;
    } catch (error) {
      if (failureOf(error)?.code !== "conflict") throw error;
      // A random pause keeps the same calls from colliding again.
      call.sleep(Number(call.random() % BigInt(4 * attempt + 1)));
    }
  }
  throw failure("busy", "other calls keep changing the same key; try again");
}

/**
 * Sets the wake-up `name` to call one of the family's actions at a time. It needs the grant `wakeups`.
 *
 * @param {string} name
 * @param {number | bigint} at Milliseconds since the Unix epoch.
 * @param {string} action Its full name.
 * @param {object} input
 * @param {string} [authority] A handle from the interface `authority`. Without it, the wake-up runs as this call does.
 */
export function wake(name, at, action, input, authority) {
  const moment = /** @type {const} */ ({ tag: "at", val: BigInt(at) });
  spaces.commit([{ tag: "wake", val: { name, authority, wakeup: { moment, action, input: JSON.stringify(input) } } }]);
}

/**
 * The world's exports for a family. Each action's `run` is synchronous, as the host's functions are.
 *
 * @param {Family} manifest
 * @returns {{ describe: () => string, invoke: (action: string, input: string) => string }}
 */
export function family(manifest) {
  return {
    // JSON has no functions, so this leaves out each `run`.
    describe: () => JSON.stringify(manifest),
    invoke(name, input) {
      const action = manifest.actions.find((action) => `${manifest.name}.${action.name}` === name);
      if (!action) throw failure("not-found", `${manifest.name} has no action ${name}`);
      try {
        // The host has checked the input against the action's parameters.
        const result = action.run(/** @type {never} */ (JSON.parse(input)));
        // A promise would become `{}`, and so pass for a success.
        if (result instanceof Promise) throw new TypeError(`${name} must not be async`);
        return JSON.stringify(result ?? {});
      } catch (error) {
        if (failureOf(error)) throw error;
        // Any other error would trap, and the caller would not learn its message.
        console.error(error instanceof Error ? error.stack : error);
        throw failure("failed", String(error));
      }
    },
  };
}
