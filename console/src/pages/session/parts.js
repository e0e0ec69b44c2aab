// What a conversation is made of: prompts, answers, tool calls and captures.

import { call } from "../../lib/api.js";
import { html, useEffect, useState } from "../../lib/html.js";
import { Attached } from "../../ui/attachments.js";
import { Status, Time } from "../../ui/basics.js";
import { Markdown } from "../../ui/markdown.js";

const CAPTURE = /\.openchamber\/screenshots\/[\w.-]+\.png/;
/** The members of a tool's input that say most about the call. */
const TELLING = ["command", "filePath", "path", "pattern", "url", "action", "description"];

/** The ids of the calls that are unfolded. They stay so when the stored turn takes the live one's place. */
const unfolded = new Set();

/** @param {{sessionId: string, path: string, alt?: string}} props */
function Capture({ sessionId, path, alt }) {
  const [shown, setShown] = useState(/** @type {Children} */ (null));
  useEffect(() => {
    call("browser.show", { sessionId, path }).then(
      ({ attachments }) => setShown(html`<${Attached} attachment=${attachments[0]} alt=${alt} />`),
      (failure) => setShown(html`<span class="muted">The capture cannot be shown: ${failure.message}</span>`),
    );
  }, [sessionId, path]);
  return shown;
}

/** @param {{sessionId: string, text: string}} props */
function Answer({ sessionId, text }) {
  /** @type {import("../../ui/markdown.js").ShowImage} */
  const showImage = (source, alt) => {
    const path = source.match(CAPTURE)?.[0];
    return path && html`<${Capture} sessionId=${sessionId} path=${path} alt=${alt} />`;
  };
  return html`<${Markdown} text=${text} showImage=${showImage} />`;
}

/** @param {{sessionId: string, use: ToolCall}} props */
function Tool({ sessionId, use: { id, name, input, outcome, output } }) {
  const [isOpen, setOpen] = useState(unfolded.has(id));
  const gist = TELLING.map((member) => input?.[member]).find((value) => typeof value === "string");
  const capture = name === "openchamber_web" && outcome === "succeeded" && output?.match(CAPTURE)?.[0];
  const state = outcome !== "succeeded" && html`<${Status} status=${outcome} />`;
  /** @param {MouseEvent} event */
  function toggle(event) {
    event.preventDefault();
    if (!unfolded.delete(id)) unfolded.add(id);
    setOpen(unfolded.has(id));
  }
  return html`
    <details class="tool" open=${isOpen}>
      <summary onClick=${toggle}><strong>${name}</strong>${state}<code>${gist}</code></summary>
      ${isOpen && html`<pre class="block">${typeof input === "string" ? input : JSON.stringify(input, null, 2)}</pre>`}
      ${isOpen && output && html`<pre class="block">${output}</pre>`}
    </details>
    ${capture && html`<${Capture} sessionId=${sessionId} path=${capture} alt="The page that the agent captured" />`}`;
}

/** @param {string} sessionId @param {Message} message */
export function shownMessage(sessionId, { id, role, text, tools = [], createdAt }) {
  if (role === "user") {
    return html`
      <article key=${id} class="prompt"><p class="plain" dir="auto">${text}</p><${Time} at=${createdAt} /></article>`;
  }
  return html`
    <article key=${id} class="answer">
      ${text && html`<${Answer} sessionId=${sessionId} text=${text} />`}
      ${tools.map((use) => html`<${Tool} key=${use.id} sessionId=${sessionId} use=${use} />`)}
    </article>`;
}

/** @param {string} sessionId @param {LivePart} part */
export function shownPart(sessionId, part) {
  if (part.kind === "tool") return html`<${Tool} key=${part.call.id} sessionId=${sessionId} use=${part.call} />`;
  if (part.kind === "text") return html`<${Answer} sessionId=${sessionId} text=${part.text} />`;
  if (part.kind === "gap") return html`<p class="muted">${part.text}</p>`;
  return html`<details class="tool"><summary>Thinking</summary><p class="plain muted">${part.text}</p></details>`;
}
