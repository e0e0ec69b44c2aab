// Prompts that were sent during a turn. OpenCode shows none until the agent reads it, and drops them all at a stop. So
// this browser keeps each until it is in the conversation.

import { recall, remember } from "../../lib/account.js";
import { html, useEffect, useState } from "../../lib/html.js";
import { CopyButton } from "../../ui/dialogs.js";

/** @typedef {{text: string, after: number}} Waiting `after` is the time of the newest prompt before it */

/** A command is stored as what it stands for. @param {Waiting} waiting @param {Message[]} prompts */
const hasArrived = ({ text, after }, prompts) =>
  prompts.some((prompt) => prompt.createdAt > after && (text.startsWith("/") || prompt.text.includes(text)));

/** @param {string} sessionId @param {Transcript | undefined} transcript */
export function useWaitingPrompts(sessionId, transcript) {
  const name = `waiting/${sessionId}`;
  const [all, setAll] = useState(/** @type {Waiting[]} */ (recall(name) ?? []));
  const prompts = transcript?.messages.filter((message) => message.role === "user") ?? [];
  const open = all.filter((waiting) => !hasArrived(waiting, prompts));
  useEffect(() => remember(name, open.length > 0 ? open : undefined), [all, open.length]);

  const isDropped = transcript?.sessionStatus.type === "idle";
  const dropped = (/** @type {Waiting} */ waiting) => html`
    <div class="row end">
      <small>The turn ended before the agent read this</small>
      <${CopyButton} text=${waiting.text} />
      <button class="small" onClick=${() => setAll(open.filter((other) => other !== waiting))}>Dismiss</button>
    </div>`;
  const bubble = (/** @type {Waiting} */ waiting) => html`
    <article class="prompt waiting">
      <p class="plain" dir="auto">${waiting.text}</p>
      ${isDropped ? dropped(waiting) : html`<small>Waiting for the agent</small>`}
    </article>`;

  /** @param {string} text */
  const add = (text) => setAll([...open, { text: text.trim(), after: prompts.at(-1)?.createdAt ?? 0 }]);
  return { bubbles: transcript && open.map(bubble), add };
}
