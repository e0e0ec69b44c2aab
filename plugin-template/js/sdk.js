// Turns plain functions into a Chamberlain component: its manifest, dispatch, failures and storage.

import * as call from "chamberlain:component/call";
import * as http from "chamberlain:component/http";
import * as spaces from "chamberlain:component/spaces";

/** @import { Space } from "chamberlain:component/spaces" */

/** @import { Code, Failure } from "chamberlain:component/types" */

// Each round, one of the contending calls commits, so at least this many may contend.
const MAX_ATTEMPTS = 100;

/**
 * Members that these types do not name, such as `limits`, `readOnly` or `maxLength`, go into the manifest as they are.
 *
 * @typedef {Record<string, unknown>} Members
 * @typedef {"string" | "integer" | "number" | "boolean" | "enum" | "list" | "object" | "variant"} Kind
 * @typedef {{
 *   [member: string]: unknown,
 *   type: Kind,
 *   description?: string,
 *   values?: string[],
 *   properties?: Parameter[],
 *   items?: Shape,
 * }} Shape `object`, `variant` and `items` need the feature `structures`.
 * @typedef {Shape & { name: string, required?: boolean }} Parameter
 * @typedef {{ name: string, description: string, required?: boolean, default?: string }} Config
 * @typedef {{ name: string, description: string, host: string, required?: boolean, inUrl?: boolean }} Secret
 * @typedef {{ name: string, mediaType: string, data: string }} Attachment
 * @typedef {"asks" | "attachments" | "authority" | "claims" | "connectors" | "events" | "person" | "restrictions" | "review" | "setup" | "spaces" | "structures" | "topics" | "users" | "wasi"} Feature
 * @typedef {Members & {
 *   name: string,
 *   title: string,
 *   run: (input: never) => object | void | Promise<object | void>,
 *   audience?: "agents" | "operator" | "person" | "component",
 *   scope?: "none" | "optional" | "directory" | "project",
 *   parameters?: Parameter[],
 *   attaches?: boolean,
 *   show?: object[],
 *   quiet?: string[],
 * }} Action
 * @typedef {Members & {
 *   name: string,
 *   version: string,
 *   description: string,
 *   requires?: Feature[],
 *   needs?: string[],
 *   optionalNeeds?: string[],
 *   config?: Config[],
 *   secrets?: Secret[],
 *   actions: Action[],
 * }} Family
 */

/**
 * As `JSON.stringify`, and it takes the `bigint`s that the host gives for times and sizes.
 * One that a number cannot hold exactly becomes a string.
 *
 * @param {unknown} value
 * @returns {string}
 */
export function toJson(value) {
  return JSON.stringify(value, (_, member) => {
    if (typeof member !== "bigint") return member;
    return Number.isSafeInteger(Number(member)) ? Number(member) : String(member);
  });
}

/**
 * An error that reaches the caller with this code, as those that host functions throw do.
 *
 * @param {Code} code
 * @param {string} message
 * @param {object} [details]
 * @returns {Error & { payload: Failure }}
 */
export function failure(code, message, details) {
  return Object.assign(new Error(message), { payload: { code, message, details: details && toJson(details) } });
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
 * A file for the list `attachments` in the result of an action with `attaches: true`. Feature: `attachments`.
 *
 * @param {string} name
 * @param {string} mediaType
 * @param {Uint8Array | string} data
 * @returns {Attachment}
 */
export function attachment(name, mediaType, data) {
  return { name, mediaType, data: Buffer.from(data).toString("base64") };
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
        { tag: "put", val: [key, new TextEncoder().encode(toJson(value))] },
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
  spaces.commit([{ tag: "wake", val: { name, authority, wakeup: { moment, action, input: toJson(input) } } }]);
}

/**
 * The world's exports for a family. An action's `run` may be `async`.
 *
 * @param {Family} manifest
 * @returns {{ describe: () => string, invoke: (action: string, input: string) => string | Promise<string> }}
 */
export function family(manifest) {
  return {
    // JSON has no functions, so this leaves out each `run`.
    describe: () => JSON.stringify(manifest),
    invoke(name, input) {
      const action = manifest.actions.find((action) => `${manifest.name}.${action.name}` === name);
      if (!action) throw failure("not-found", `${manifest.name} has no action ${name}`);
      try {
        fillEnvironment(manifest);
        // The host has checked the input against the action's parameters.
        const result = action.run(/** @type {never} */ (JSON.parse(input)));
        const isPending = typeof Object(result).then === "function";
        return isPending ? Promise.resolve(result).then(encodeResult).catch(fail) : encodeResult(result);
      } catch (error) {
        return fail(error);
      }
    },
  };
}

/** @param {unknown} result */
const encodeResult = (result) => toJson(result ?? {});

/**
 * The engine does not read the host's environment, so `process.env` gets what the manifest declares.
 *
 * @param {Family} manifest
 */
function fillEnvironment({ config = [], secrets = [] }) {
  for (const { name, default: fallback } of config) {
    const value = call.config(name) ?? fallback;
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
  for (const { name } of secrets) process.env[name] = http.placeholder(name);
}

/**
 * @param {unknown} error
 * @returns {never}
 */
function fail(error) {
  if (failureOf(error)) throw error;
  // Any other error would trap, and the caller would not learn its message.
  const stack = String(Object(error).stack ?? "");
  console.error(stack.startsWith(String(error)) ? stack : `${String(error)}\n${stack}`);
  throw failure("failed", String(error));
}
