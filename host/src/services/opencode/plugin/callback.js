// Calls from the plugin to the Chamberlain server. A failed call never fails the agent's turn,
// but a failed check refuses its tool.

import { existsSync, readFileSync } from "node:fs";
import { request } from "node:http";

/**
 * @typedef {{ name: string, description: string, schema: object, titles: Record<string, string> }} Tool
 * @typedef {{ tools: Tool[], briefing: boolean }} Definitions
 * @typedef {{ sessionId: string, contextDirectory: string }} Caller
 * @typedef {{ name: string, mime: string, url: string }} Image
 * @typedef {{ url: string, token: string, confined: boolean, isUsers: boolean, known: Definitions, reloads: Set<() => Promise<void>> }} Shared
 */

const BRIEFING_TIMEOUT_MS = 5000;
const CHECK_TIMEOUT_MS = 30_000;
const SECRETS = ["CHAMBERLAIN_AGENT_TOOL_TOKEN", "OPENCODE_SERVER_PASSWORD", "OPENCODE_PASSWORD"];

/** OpenCode 2 evaluates this file once for each directory, and only the first sees the token. */
const holder = /** @type {Record<symbol, Shared | undefined>} */ (/** @type {unknown} */ (globalThis));
const key = Symbol.for("chamberlain");
holder[key] ??= {
  url: process.env.CHAMBERLAIN_AGENT_TOOL_URL ?? "",
  token: process.env.CHAMBERLAIN_AGENT_TOOL_TOKEN ?? "",
  confined: process.env.CHAMBERLAIN_SHELL_CONFINED === "1",
  isUsers: process.env.CHAMBERLAIN_USER_RUNTIME === "1",
  known: { tools: [], briefing: false },
  reloads: new Set(),
};
export const shared = holder[key];
for (const name of SECRETS) delete process.env[name];

/** @returns {Definitions} The last good ones if the file cannot be read: a throw would fail the turn. */
export function definitions() {
  try {
    shared.known = JSON.parse(readFileSync(new URL("../tools.json", import.meta.url), "utf8"));
  } catch {}
  return shared.known;
}

/**
 * Not `fetch`, which sends loopback traffic through HTTP_PROXY and gives up on a long wait.
 * @param {string} route @param {object} body @param {AbortSignal} signal @returns {Promise<string>}
 */
function post(route, body, signal) {
  return new Promise((resolve, reject) => {
    const headers = { authorization: `Bearer ${shared.token}`, "content-type": "application/json" };
    const outgoing = request(shared.url + route, { method: "POST", headers, signal, agent: false }, (response) => {
      let text = "";
      response.setEncoding("utf8");
      response.on("data", (chunk) => (text += chunk));
      response.on("error", reject);
      response.on("end", () => resolve(text.trim()));
    });
    outgoing.on("error", reject);
    signal.addEventListener("abort", () => reject(whyEnded(signal)), { once: true });
    outgoing.end(JSON.stringify(body));
  });
}

/** @param {AbortSignal} signal @returns {Error} */
function whyEnded(signal) {
  const hasTimedOut = signal.reason?.name === "TimeoutError";
  return new Error(hasTimedOut ? "Chamberlain did not answer in time" : "the turn was aborted");
}

/**
 * Never throws: every failure comes back in the envelope.
 * @param {string} tool @param {Record<string, unknown>} input @param {Caller} caller @param {AbortSignal} signal
 * @returns {Promise<{ text: string, images: Image[], metadata: { title: string, action: string, ok: boolean } }>}
 */
export async function callTool(tool, input, caller, signal) {
  /** @type {{ schemaVersion?: number, ok: boolean, action: string, error?: unknown, images?: Image[] }} */
  let envelope;
  let text;
  try {
    text = await post("", { tool, input, ...caller }, signal);
    envelope = JSON.parse(text);
    if (envelope.schemaVersion !== 1) throw new Error(String(envelope.error));
  } catch (cause) {
    const message = `the call to Chamberlain broke off, and may have taken effect: ${cause}`;
    const error = { message, kind: "runtime", code: signal.aborted ? "cancelled" : "unavailable" };
    envelope = { schemaVersion: 1, ok: false, action: String(input?.action ?? "unknown"), error };
    text = JSON.stringify(envelope);
  }
  const { images = [], ...withoutImages } = envelope;
  // Only then, since parsing rounds large numbers.
  if (images.length > 0) text = JSON.stringify(withoutImages);
  const { action, ok } = envelope;
  const titles = definitions().tools.find(({ name }) => name === tool)?.titles ?? {};
  const title = (Object.hasOwn(titles, action) && titles[action]) || tool;
  return { text, images, metadata: { title, action, ok } };
}

/**
 * What components add to the agent's instructions. A turn goes on without it rather than fail.
 * @param {Caller} caller @returns {Promise<string[]>}
 */
export async function briefing(caller) {
  if (!shared.isUsers && !definitions().briefing) return [];
  try {
    const text = await post("/briefing", caller, AbortSignal.timeout(BRIEFING_TIMEOUT_MS));
    return JSON.parse(text).texts ?? [];
  } catch {
    return [];
  }
}

/** @returns {boolean} Whether some agent here may be held to a list of tools. */
function checksEveryTool() {
  return shared.isUsers || existsSync(new URL("../check-tools", import.meta.url));
}

/**
 * Throws if the tool is not on the agent's list, or reaches other sessions that the agent may not.
 * @param {string} tool @param {Record<string, unknown>} input @param {string} sessionId
 */
export async function checkToolAllowed(tool, input, sessionId) {
  const resumes = tool === "task" && input?.task_id ? String(input.task_id) : undefined;
  if (!resumes && !tool.startsWith("opencode_") && !checksEveryTool()) return;
  const text = await post("/check", { sessionId, tool, resumes }, AbortSignal.timeout(CHECK_TIMEOUT_MS));
  const { allowed, error } = JSON.parse(text);
  if (allowed !== true) throw new Error(String(error));
}

/**
 * Whether a person has approved the session's running round in advance. In doubt, they have not.
 * @param {string} sessionId @returns {Promise<boolean>}
 */
export async function isRoundApproved(sessionId) {
  try {
    const text = await post("/approval", { sessionId }, AbortSignal.timeout(CHECK_TIMEOUT_MS));
    return JSON.parse(text).approved === true;
  } catch {
    return false;
  }
}
