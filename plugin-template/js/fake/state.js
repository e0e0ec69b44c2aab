// What the fake host holds. A test arranges it, runs an action, and looks at it again.

/** @import { Caller, Scope, User } from "chamberlain:component/call" */
/** @import { Event } from "chamberlain:component/events" */
/** @import { Request, Response } from "chamberlain:component/http" */
/** @import { Publication } from "chamberlain:component/spaces" */
/** @import { Wakeup } from "chamberlain:component/storage" */
/** @import { Code } from "chamberlain:component/types" */

export const OPERATOR = "operator";

class State {
  /** @type {Caller} */
  caller = { tag: "operator" };
  /** @type {User | undefined} */
  user;
  /** @type {Scope | undefined} */
  scope = {
    directory: "/project",
    root: "/project",
    project: { id: "project", path: "/project", label: "project" },
    byProjectId: false,
  };
  /** 2030-01-01T00:00:00Z. It moves only when a test moves it, or the action calls `call.sleep`. */
  now = 1_893_456_000_000n;
  /** @type {Map<string, string>} */
  config = new Map();
  /** @type {string[]} */
  log = [];
  /** @type {string[]} */
  notices = [];
  /** @type {unknown} */
  failureDetails;

  /** @type {Map<string, Uint8Array>} The user's space. */
  storage = new Map();
  /** @type {Map<string, Map<string, Uint8Array>>} Each project's space, by its id. */
  projectStorage = new Map();
  /** @type {Map<string, Uint8Array>} */
  deploymentStorage = new Map();
  /** @type {Map<string, Wakeup & { authority: string }>} */
  wakeups = new Map();
  /** @type {Publication[]} The events that commits have published. */
  publications = [];

  /** A name of the test's choice for the caller's authority. */
  authority = OPERATOR;
  /** @type {Map<string, string>} The reason for each authority that has ended. */
  endedAuthorities = new Map();

  isStreamed = false;
  /** @type {string | undefined} */
  lastEventId;
  /** @type {Event[]} */
  emitted = [];

  /** @type {Map<string, Response>} By method and URL, such as `GET https://example.com/`. */
  responses = new Map();
  /** @type {Request[]} */
  requests = [];

  /** @type {Map<string, (input: never) => object>} Other families' actions. */
  actions = new Map();

  /** @type {unknown[][]} Each use of the host, such as `["files.read", "notes.txt"]`. */
  calls = [];
  /** @type {Map<string, unknown[]>} What `script` has queued. */
  answers = new Map();
}

export const state = new State();

/** @type {Map<string, Uint8Array>} Each file's bytes, by its relative path. */
export const contents = new Map();

export function reset() {
  Object.assign(state, new State());
  contents.clear();
}

/**
 * What a host function throws.
 *
 * @param {Code} code
 * @param {string} message
 * @param {string} [details]
 */
export function hostError(code, message, details) {
  return Object.assign(new Error(message), { payload: { code, message, details } });
}
