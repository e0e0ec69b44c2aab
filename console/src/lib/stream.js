// A call's events as they come. `EventSource` can neither post nor send a header.

import { CONTROL, Failure, send } from "./api.js";

/** The server sends a comment every 15 s, so a longer silence is a connection that has died unnoticed. */
const SILENCE_MS = 40_000;

/**
 * @param {string} action @param {object} input @param {AbortSignal} signal
 * @param {(name: string, data: Json) => void} onEvent
 * @returns {Promise<Json>} The call's result
 */
export async function stream(action, input, signal, onEvent) {
  const headers = { accept: "text/event-stream", "x-chamberlain-attachments": "all" };
  const response = await send(CONTROL, { method: "POST", headers, signal, body: JSON.stringify({ action, input }) });
  for await (const block of blocksOf(response)) {
    const name = block.match(/^event: (.*)/m)?.[1];
    if (!name) continue;
    const data = JSON.parse(block.match(/^data: ([^\n]*)/m)?.[1] ?? "{}");
    if (name === "result") return data;
    if (name === "error") throw new Failure(data);
    onEvent(name, data);
  }
  throw new Failure({ code: "offline", error: "the connection to the server broke off" });
}

/** It ends, and does not throw, when the connection does. @param {Response} response */
async function* blocksOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (reader) {
    const silence = setTimeout(() => reader.cancel(), SILENCE_MS);
    const read = await reader.read().catch(() => undefined);
    clearTimeout(silence);
    if (!read || read.done) return;
    const blocks = (rest + read.value).split("\n\n");
    rest = blocks.pop() ?? "";
    yield* blocks;
  }
}
