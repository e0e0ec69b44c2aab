// Calls the component's exports natively, against the fake host.

import assert from "node:assert/strict";
import { register } from "node:module";
import { beforeEach, test } from "node:test";
import * as host from "./fake-host.js";

register("./fake-host.js", import.meta.url);
const app = await import("./app.js");
const { update, wake } = await import("./sdk.js");

const FAMILY = "myfamily";

/** @param {string} path */
const lines = (path) => JSON.parse(app.invoke(`${FAMILY}.lines`, JSON.stringify({ path })));

/** @param {string} path */
function failureOf(path) {
  try {
    lines(path);
  } catch ({ payload }) {
    return [payload.code, payload.message];
  }
  assert.fail("expected a failure");
}

beforeEach(() => {
  host.reset();
  host.contents.set("notes.txt", Buffer.from("one\ntwo\nthree\n"));
});

test("the manifest declares the action and its needs", () => {
  const { name, needs, actions } = JSON.parse(app.describe());
  assert.deepEqual([name, needs], [FAMILY, ["files.read=**", "storage"]]);
  assert.deepEqual([actions[0].name, actions[0].scope], ["lines", "directory"]);
  const [path] = actions[0].parameters;
  assert.deepEqual([path.name, path.type, path.required], ["path", "string", true]);
});

test("it counts lines", () => {
  for (const [text, count] of Object.entries({ "one\ntwo\nthree\n": 3, "one\ntwo": 2, "": 0, "\n": 1, "é\r\n": 1 })) {
    host.contents.set("notes.txt", Buffer.from(text));
    assert.equal(lines("notes.txt").lines, count, JSON.stringify(text));
  }
});

test("it counts the calls that succeed", () => {
  assert.deepEqual(lines("notes.txt"), { lines: 3, calls: 1 });
  failureOf("absent.txt");
  assert.deepEqual(lines("notes.txt"), { lines: 3, calls: 2 });
});

test("a parallel call loses no count", (t) => {
  const commitAfterAnotherCall = t.mock.method(host.spaces, "commit", (steps) => {
    commitAfterAnotherCall.mock.restore();
    lines("notes.txt");
    host.spaces.commit(steps);
  });
  assert.equal(lines("notes.txt").calls, 2);
  assert.equal(new TextDecoder().decode(host.stored.get("user/calls")), "2");
});

test("endless conflicts end as busy", (t) => {
  t.mock.method(host.spaces, "get", () => Buffer.from("7"));
  assert.equal(failureOf("notes.txt")[0], "busy");
});

test("a host failure keeps its code and message", (t) => {
  assert.deepEqual(failureOf("absent.txt"), ["not-found", "absent.txt does not exist"]);
  const deny = () => {
    throw host.hostError("denied", "storage is not granted");
  };
  t.mock.method(host.spaces, "commit", deny, { times: 1 });
  assert.deepEqual(failureOf("notes.txt"), ["denied", "storage is not granted"]);
});

test("an unexpected error is logged and fails with its message", (t) => {
  const log = t.mock.method(console, "error", () => {});
  t.mock.method(host.files, "read", () => {
    throw new RangeError("boom");
  });
  assert.deepEqual(failureOf("notes.txt"), ["failed", "RangeError: boom"]);
  assert.match(log.mock.calls[0].arguments[0], /app\.js/);
});

test("a name is another key in each space", () => {
  const count = (space) => update("calls", 0, (calls) => calls + 1, space);
  assert.deepEqual(["user", "project", "project", "deployment"].map(count), [1, 1, 2, 1]);
});

test("a wake-up takes a handle that the host has given, and no other", () => {
  wake("later", 5, `${FAMILY}.lines`, { path: "notes.txt" }, host.authority.getHandle());
  assert.throws(() => wake("forged", 5, `${FAMILY}.lines`, {}, "made up"));
  assert.deepEqual([...host.wakeups.keys()], ["later"]);
});
