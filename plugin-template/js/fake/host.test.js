// Tests the fake host and the SDK. It needs nothing of the family.

import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import * as host from "../fake-host.js";
import * as wit from "../tools/wit.js";
import { IN_MEMORY } from "./dispatch.js";

const call = await import("chamberlain:component/call");
const files = await import("chamberlain:component/files@1.0.0");
const http = await import("chamberlain:component/http");
const inference = await import("chamberlain:component/inference");
const storage = await import("chamberlain:component/storage");
const fs = await import("../sdk/fs.js");
const { attachment, family, update, wake } = await import("../sdk.js");

const note = (line) => void host.state.log.push(line);
const failsAs = (code) => (error) => error.payload.code === code;

host.use(
  family({
    name: "sample",
    triggers: [{ on: "authority-ended", action: "ended" }],
    secrets: [{ name: "SAMPLE_TOKEN" }],
    actions: [
      { name: "note", run: () => Promise.resolve().then(() => note(host.state.authority)) },
      { name: "ended", run: ({ wakeup, reason }) => note(`${wakeup}: ${reason}`) },
      { name: "numbers", run: () => ({ now: call.now(), large: 2n ** 63n }) },
      { name: "token", run: () => ({ token: process.env.SAMPLE_TOKEN }) },
    ],
  }),
);

beforeEach(host.reset);

test("an interface in memory has all of its functions", () => {
  for (const [name, functions] of Object.entries(IN_MEMORY)) {
    assert.deepEqual(Object.keys(functions).sort(), Object.keys(wit.interfaces[name]).sort());
  }
});

test("any other function gives its scripted answers, and then says what it lacks", () => {
  host.script("inference.generate", "yes", (prompt) => prompt.toUpperCase());
  assert.deepEqual([inference.generate("a"), inference.generate("b")], ["yes", "B"]);
  assert.deepEqual(host.state.calls[0], ["inference.generate", "a", undefined]);
  assert.throws(() => inference.generate("c"), /host\.script/);
  assert.throws(() => host.script("inference.invent"), /no function/);
});

test("a bigint is a number in a result, or a string if it is too large", async () => {
  assert.deepEqual(await host.run("sample.numbers"), { now: 1_893_456_000_000, large: "9223372036854775808" });
});

test("a wrong argument is named", () => {
  assert.throws(() => http.fetch({}), /http.fetch: request.url must be a string, and is missing/);
  assert.throws(() => files.write("a", "", "clobber"), /existing must be one of replace, keep, and is "clobber"/);
  assert.throws(() => storage.commit([{ tag: "set" }]), /steps\[0\] must be \{ tag, val \}/);
});

test("http.fetch needs only a URL, and the global fetch reaches the same responses", async () => {
  const url = "https://example.test/items";
  host.respond(url, "none");
  assert.equal(http.fetch({ url }).status, 200);
  http.fetch({ url, headers: { accept: "text/plain" } });
  assert.deepEqual(host.state.requests[1].headers, [["accept", "text/plain"]]);
  assert.equal(await (await fetch(url)).text(), "none");
});

test("a declared secret's placeholder is in the environment", async () => {
  assert.deepEqual(await host.run("sample.token"), { token: http.placeholder("SAMPLE_TOKEN") });
});

test("node:fs and files see the same files", () => {
  fs.writeFileSync("/a.txt", "one");
  fs.appendFileSync("a.txt", " two");
  files.rename("a.txt", "notes/b.txt", "keep");
  assert.deepEqual([fs.readdirSync("."), fs.readFileSync("notes/b.txt", "utf8")], [["notes"], "one two"]);
  assert.throws(() => fs.readFileSync("a.txt"), { code: "ENOENT" });
  assert.throws(() => files.delete("notes"), failsAs("conflict"));
  assert.throws(() => files.read("../a.txt"), failsAs("denied"));
});

test("a commit applies all steps or none", () => {
  const put = { tag: "put", val: { key: "a", value: "1" } };
  assert.throws(() => storage.commit([put, { tag: "check", val: ["b", "2"] }]), failsAs("conflict"));
  assert.deepEqual(storage.scan("", undefined, 10), []);
});

test("a name is another key in each space", () => {
  const count = (space) => update("calls", 0, (calls) => calls + 1, space);
  assert.deepEqual(["user", "project", "project", "deployment"].map(count), [1, 1, 2, 1]);
});

test("a wake-up runs with its handle, unless that has ended", async () => {
  for (const name of ["ci", "intern"]) {
    wake(name, call.now(), "sample.note", {}, host.actingAs(name, host.authority.getHandle));
  }
  host.state.endedAuthorities.set("intern", "revoked");
  await host.fireWakeups();
  assert.deepEqual(host.state.log, ["ci", "intern: revoked"]);
  assert.throws(() => wake("forged", 5, "sample.note", {}, "made up"), failsAs("denied"));
});

test("an attachment is in base64", () => {
  assert.deepEqual(attachment("a", "text/plain", "hi"), { name: "a", mediaType: "text/plain", data: "aGk=" });
});
