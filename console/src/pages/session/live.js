// The turn that is running, as its parts. The server replays a turn from its start, so after a reload or a dropped
// connection this only has to follow it again.

import { useEffect, useState } from "../../lib/html.js";
import { stream } from "../../lib/stream.js";

/** Words can come a thousand to the second, and each drawing reads the whole text. */
const DRAW_MS = 40;
const AGAIN_MS = 1000;

/** @param {LivePart[]} parts @param {string} name @param {Json} data */
function add(parts, name, data) {
  const last = parts.at(-1);
  if (name === "text" || name === "reasoning") {
    if (last?.kind === name) last.text += data.delta;
    else parts.push({ kind: name, text: data.delta });
  }
  if (name === "gap")
    parts.push({ kind: "gap", text: "A part of this turn is missing here. It shows once the turn ends." });
  if (name === "tool") {
    const begun = parts.findLastIndex((part) => part.kind === "tool" && part.call.id === data.id);
    parts[begun < 0 ? parts.length : begun] = { kind: "tool", call: data };
  }
}

/**
 * @param {string} sessionId @param {boolean} isRunning
 * @param {() => void} onNews It is called when the status may have changed
 */
export function useLiveTurn(sessionId, isRunning, onNews) {
  const [shown, setShown] = useState(/** @type {LivePart[]} */ ([]));

  useEffect(() => {
    if (!isRunning) return;
    const following = new AbortController();
    let drawing = 0;

    async function followOnce() {
      /** @type {LivePart[]} */
      const parts = [];
      let hasNews = false;
      const draw = () => {
        drawing = 0;
        setShown([...parts]);
        if (hasNews) onNews();
        hasNews = false;
      };
      await stream("session.follow", { sessionId }, following.signal, (name, data) => {
        // A subagent's words are not this session's answer.
        if (name === "gap" || data.sessionId === sessionId) add(parts, name, data);
        hasNews ||= ["status", "request", "client-action"].includes(name);
        drawing ||= window.setTimeout(draw, DRAW_MS);
      });
    }

    (async () => {
      while (!following.signal.aborted) {
        // The page's own reads show what is wrong.
        await followOnce().catch(() => {});
        if (!following.signal.aborted) onNews();
        await new Promise((resolve) => setTimeout(resolve, AGAIN_MS));
      }
    })();
    return () => {
      following.abort();
      clearTimeout(drawing);
      setShown([]);
    };
  }, [sessionId, isRunning]);

  return isRunning ? shown : [];
}

/**
 * Leaves out the messages that the live parts tell too. A prompt can come in the middle of a turn, so those may lie
 * before the last one.
 * @param {Message[]} messages @param {LivePart[]} live
 */
export function withoutLive(messages, live) {
  if (live.length === 0) return messages;
  const calls = new Set(live.map((part) => part.kind === "tool" && part.call.id));
  const texts = new Set(live.map((part) => part.kind === "text" && part.text.trim()));
  const lastPrompt = messages.findLastIndex((message) => message.role === "user");
  const isWhole = live.every((part) => part.kind !== "gap");
  const isLive = (/** @type {Message} */ message, /** @type {number} */ index) =>
    (isWhole && index > lastPrompt) ||
    message.tools?.some((call) => calls.has(call.id)) ||
    (index >= lastPrompt - 1 && texts.has(message.text.trim()));
  return messages.filter((message, index) => message.role === "user" || !isLive(message, index));
}
