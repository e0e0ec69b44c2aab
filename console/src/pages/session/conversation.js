// The conversation: what is stored, then the turn that runs, then what the agent asks.

import { call } from "../../lib/api.js";
import { capitalized } from "../../lib/format.js";
import { html, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { loaded } from "../../ui/problem.js";
import { Request } from "../../ui/requests.js";
import { Composer } from "./composer.js";
import { useLiveTurn, withoutLive } from "./live.js";
import { shownMessage, shownPart } from "./parts.js";
import { useWaitingPrompts } from "./waiting.js";

const FIRST_MESSAGES = 100;
/** The most that `session.messages` gives. */
const MAX_MESSAGES = 10_000;
const NEAR_END_PIXELS = 120;

/** Keeps the end in view as the page grows, unless the reader has scrolled up. */
function useStickToEnd() {
  const growing = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    const page = document.documentElement;
    let isAtEnd = true;
    let lastTop = scrollY;
    const noteScroll = () => {
      const isNearEnd = page.scrollHeight - scrollY - innerHeight < NEAR_END_PIXELS;
      isAtEnd = isNearEnd || (isAtEnd && scrollY >= lastTop);
      lastTop = scrollY;
    };
    const observer = new ResizeObserver(() => isAtEnd && scrollTo(0, page.scrollHeight));
    if (growing.current) observer.observe(growing.current);
    addEventListener("scroll", noteScroll);
    return () => {
      observer.disconnect();
      removeEventListener("scroll", noteScroll);
    };
  }, []);
  return growing;
}

/** @param {Transcript} session */
function ending({ sessionStatus, lastTurn }) {
  if (sessionStatus.type === "busy") return html`<p class="working">Working…</p>`;
  if (sessionStatus.type === "retry") {
    return html`<p class="notice warning">The model has failed, and is asked again: ${sessionStatus.message}</p>`;
  }
  if (!lastTurn?.reason) return null;
  return html`<p class="notice ${lastTurn.outcome === "aborted" ? "" : "bad"}">${capitalized(lastTurn.reason)}</p>`;
}

/** @param {{session: Transcript, refresh: () => void}} props */
export function Conversation({ session, refresh }) {
  const { sessionId, sessionStatus, updatedAt } = session;
  const isIdle = sessionStatus.type === "idle";
  const [limit, setLimit] = useState(FIRST_MESSAGES);
  /** @type {Loading<Transcript>} */
  const transcript = useLoad(() => call("session.messages", { sessionId, limit, tools: true }), [sessionId, limit]);

  // A whole turn can begin and end between two looks at the status.
  const mark = isIdle && updatedAt;
  const seenMark = useRef(mark);
  useEffect(() => {
    if (seenMark.current !== mark) transcript.reload();
    seenMark.current = mark;
  }, [mark]);

  // The live parts stay until a transcript has come that holds them all.
  const isUnfinished = transcript.value !== undefined && transcript.value.sessionStatus.type !== "idle";
  const live = useLiveTurn(sessionId, isUnfinished, () => {
    refresh();
    transcript.reload();
  });
  const waiting = useWaitingPrompts(sessionId, transcript.value);
  const stored = withoutLive(transcript.value?.messages ?? [], live);
  const history = useMemo(
    () => stored.map((message) => shownMessage(sessionId, message)),
    [transcript.value, stored.length],
  );

  const showEarlier = () => setLimit(Math.min(limit * 4, MAX_MESSAGES));
  const earlier = html`<button onClick=${showEarlier}>Show earlier messages</button>`;
  const nothing = html`<p class="muted">Nothing has been said yet. Write the first prompt below.</p>`;
  const log = (/** @type {Transcript} */ { messages }) => html`
    ${messages.length >= limit && limit < MAX_MESSAGES && earlier}
    ${messages.length === 0 && isIdle && nothing}
    ${history}
    ${live.length > 0 && html`<article class="answer">${live.map((part) => shownPart(sessionId, part))}</article>`}`;
  return html`
    <div class="conversation" ref=${useStickToEnd()}>
      ${loaded(transcript, log)}
      ${waiting.bubbles}
      <div class="stack" aria-live="polite">
        ${sessionStatus.requests?.map((request) => html`<${Request} key=${request.id} request=${request} />`)}
        ${ending(session)}
      </div>
    </div>
    <${Composer} sessionId=${sessionId} isIdle=${isIdle} onSentDuringTurn=${waiting.add} />`;
}
