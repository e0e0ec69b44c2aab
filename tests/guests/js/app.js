// The `ordinary` family: JavaScript as it is written for any other place.

import * as call from "chamberlain:component/call";
import * as http from "chamberlain:component/http";
import { readdirSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { marked } from "marked";
import { attachment, family } from "./sdk.js";

const required = (name) => ({ name, type: "string", required: true, verbatim: true });
const optional = (name) => ({ name, type: "string" });
const later = (milliseconds, value) => new Promise((resolve) => setTimeout(resolve, milliseconds, value));

async function send({ url, body, secret }) {
  const headers = secret ? { authorization: `Bearer ${http.placeholder(secret)}` } : {};
  const response = await fetch(url, { method: body === undefined ? "GET" : "POST", headers, body });
  return { status: response.status, text: await response.text() };
}

function sendThroughHost({ url }) {
  const { status, body } = http.fetch({ url });
  return { status, text: new TextDecoder().decode(body) };
}

function explode() {
  throw new RangeError("boom");
}

function stack() {
  try {
    explode();
  } catch (error) {
    return { stack: error.stack };
  }
}

export const { describe, invoke } = family({
  name: "ordinary",
  version: "0.1.0",
  description: "Run ordinary JavaScript",
  requires: ["attachments"],
  needs: ["files.read=**", "files.write=**", "http=*"],
  actions: [
    {
      name: "wait",
      title: "Await two timers",
      run: async () => ({ values: await Promise.all([later(20, 1), later(10, 2)]) }),
    },
    {
      name: "fetch",
      title: "Send a request: a POST if it has a body",
      parameters: [required("url"), optional("body"), optional("secret")],
      run: send,
    },
    {
      name: "host-fetch",
      title: "Call http.fetch with only a URL",
      parameters: [optional("url")],
      run: sendThroughHost,
    },
    {
      name: "render",
      title: "Render Markdown with a package",
      parameters: [required("text")],
      run: ({ text }) => ({ html: marked.parse(text) }),
    },
    {
      name: "read",
      title: "Read a file with node:fs",
      scope: "directory",
      parameters: [required("path")],
      run: async ({ path }) => ({ text: await readFile(join(".", path), "utf8") }),
    },
    {
      name: "write",
      title: "Write a file with node:fs",
      scope: "directory",
      parameters: [required("path"), required("text")],
      run: ({ path, text }) => writeFile(path, text).then(() => ({ written: text.length })),
    },
    {
      name: "listing",
      title: "List the working directory",
      scope: "directory",
      run: () => ({ directory: process.cwd(), names: readdirSync(".") }),
    },
    { name: "now", title: "Return a bigint", run: () => ({ now: call.now() }) },
    { name: "stack", title: "Return a stack", run: stack },
    {
      name: "attach",
      title: "Attach a file",
      attaches: true,
      run: () => ({ attachments: [attachment("hello.txt", "text/plain", new TextEncoder().encode("hello"))] }),
    },
    { name: "crash", title: "Throw after an await", run: () => later(1).then(explode) },
  ],
});
