// Writes the next prompt. The draft stays until the server has said that it has arrived.

import { isUser, randomKey, recall, remember } from "../../lib/account.js";
import { announceChange, call, Failure } from "../../lib/api.js";
import { html, useState } from "../../lib/html.js";
import { Button } from "../../ui/buttons.js";
import { submitOnControlEnter } from "../../ui/form.js";
import { Problem } from "../../ui/problem.js";

/** @typedef {{text: string, key: string}} Draft The key makes a second try after a lost answer send nothing twice */

const PENDING = { code: "conflict", reason: "in-progress", error: "it is still on its way; send it again to check" };

/** @param {{sessionId: string, isIdle: boolean, onSentDuringTurn: (text: string) => void}} props */
export function Composer({ sessionId, isIdle, onSentDuringTurn }) {
  const name = `draft/${sessionId}`;
  const [draft, setDraft] = useState(/** @type {Draft | undefined} */ (recall(name)));
  const [failure, setFailure] = useState(/** @type {Failure | null} */ (null));
  const [allowsAll, setAllowsAll] = useState(false);
  const [isSending, setSending] = useState(false);

  /** @param {string} text */
  function write(text) {
    const next = text ? { text, key: randomKey() } : undefined;
    remember(name, next);
    setDraft(next);
  }

  /** @param {SubmitEvent} event */
  async function send(event) {
    event.preventDefault();
    if (!draft?.text.trim() || isSending) return;
    setSending(true);
    setFailure(null);
    const delivery = isIdle ? undefined : (event.submitter?.dataset.delivery ?? "steer");
    const approval = allowsAll ? "always" : undefined;
    try {
      const sent = await call("session.send", {
        sessionId,
        prompt: draft.text,
        delivery,
        approval,
        idempotencyKey: draft.key,
      });
      if (sent.promptPending) throw new Failure(PENDING);
      if (sent.promptDispatched === false) throw new Error(sent.promptError ?? "it has not arrived; send it again");
      if (delivery) onSentDuringTurn(draft.text);
      // Another tab may have begun the next one meanwhile.
      if (recall(name)?.key === draft.key) write("");
      setAllowsAll(false);
    } catch (error) {
      const failure = Failure.of(error);
      setFailure(failure);
      // The server would answer the same key with the same failure.
      const mayHaveArrived = failure.code === "offline" || failure.details.reason === PENDING.reason;
      if (!mayHaveArrived && recall(name)?.key === draft.key) write(draft.text);
    }
    setSending(false);
    announceChange();
  }

  const type = (/** @type {{currentTarget: HTMLTextAreaElement}} */ event) => write(event.currentTarget.value);
  const allowAll = html`
    <label class="check">
      <input type="checkbox" checked=${allowsAll} onChange=${() => setAllowsAll(!allowsAll)} />Allow all for this prompt
    </label>`;
  // OpenCode 1.x has no queue, so there the call lasts as long as the turn.
  const held = html`<small class="loading" role="status">Waiting to be sent. Keep this page open</small>`;
  const whileBusy = html`
    <${Button} label="Stop" run=${() => call("session.abort", { sessionId })} />
    <button data-delivery="queue" title="Send it once this turn has ended">Queue</button>
    <button class="primary" title="Send it at the agent's next step">Steer</button>`;
  return html`
    <form class="composer" onSubmit=${send} onKeyDown=${submitOnControlEnter}>
      ${failure && html`<${Problem} failure=${failure} />`}
      <textarea aria-label="Prompt" placeholder="Write to the agent. Ctrl+Enter sends" rows="2" dir="auto"
        value=${draft?.text ?? ""} readonly=${isSending} onInput=${type} />
      ${isSending && !isIdle && held}
      <div class="row end">
        ${isUser() && allowAll}
        ${isIdle ? html`<button class="primary">Send</button>` : whileBusy}
      </div>
    </form>`;
}
