// A host for tests. Once this is imported, Node can import `chamberlain:component/*`. It checks no grants and no limits.
//
// `call`, `files`, `storage`, `spaces`, `authority`, `events`, `http` and `actions` work on `state`. Every other
// function of the host fails until a test gives it an answer with `script`.

import { register } from "node:module";
import { isMainThread } from "node:worker_threads";
import { interfaces } from "./fake/dispatch.js";
import { fetchFromHost } from "./fake/http.js";

export { actingAs } from "./fake/authority.js";
export { interfaces, script } from "./fake/dispatch.js";
export { fireWakeups, run, use } from "./fake/driving.js";
export { respond } from "./fake/http.js";
export { contents, hostError, reset, state } from "./fake/state.js";

export const { actions, authority, call, events, files, http, spaces, storage } = interfaces;

// Node loads hooks in a thread of their own, which may import this file too.
if (isMainThread) register("./fake/hooks.js", import.meta.url);

globalThis.fetch = fetchFromHost;
