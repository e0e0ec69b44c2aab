// Calls the component's exports natively, against the fake host.

import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import * as host from "./fake-host.js";

// Node can load it only once the fake host is there.
const app = await import("./app.js");
host.use(app);

const FAMILY = "myfamily";

/** @param {string} path */
const lines = (path) => host.run(`${FAMILY}.lines`, { path });

/** @param {string} path */
function failureOf(path) {
  return lines(path).then(
    () => assert.fail("expected a failure"),
    ({ payload }) => [payload.code, payload.message],
  );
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

test("it counts lines", async () => {
  for (const [text, count] of Object.entries({ "one\ntwo\nthree\n": 3, "one\ntwo": 2, "": 0, "\n": 1, "é\r\n": 1 })) {
    host.contents.set("notes.txt", Buffer.from(text));
    assert.equal((await lines("notes.txt")).lines, count, JSON.stringify(text));
  }
});

test("it counts the calls that succeed", async () => {
  assert.deepEqual(await lines("notes.txt"), { lines: 3, calls: 1 });
  await failureOf("absent.txt");
  assert.deepEqual(await lines("notes.txt"), { lines: 3, calls: 2 });
});

test("a parallel call loses no count", async () => {
  host.script("spaces.commit", () => {
    host.state.storage.set("calls", Buffer.from("1"));
    throw host.hostError("conflict", "calls has changed");
  });
  assert.equal((await lines("notes.txt")).calls, 2);
  assert.equal(new TextDecoder().decode(host.state.storage.get("calls")), "2");
});

test("endless conflicts end as busy", async (t) => {
  t.mock.method(host.spaces, "get", () => Buffer.from("7"));
  assert.equal((await failureOf("notes.txt"))[0], "busy");
});

test("a host failure keeps its code and message", async () => {
  assert.deepEqual(await failureOf("absent.txt"), ["not-found", "absent.txt does not exist"]);
  host.script("spaces.commit", host.hostError("denied", "storage is not granted"));
  assert.deepEqual(await failureOf("notes.txt"), ["denied", "storage is not granted"]);
});

test("an unexpected error is logged and fails with its message", async (t) => {
  const log = t.mock.method(console, "error", () => {});
  host.script("files.read", () => {
    throw new RangeError("boom");
  });
  assert.deepEqual(await failureOf("notes.txt"), ["failed", "RangeError: boom"]);
  assert.match(log.mock.calls[0].arguments[0], /app\.js/);
});
