// One session: its heading, what can be done with it, and its tabs.

import { isUser, remember } from "../../lib/account.js";
import { call, path } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { navigate } from "../../lib/router.js";
import { Page, Tabs } from "../../ui/basics.js";
import { Button, FormButton } from "../../ui/buttons.js";
import { loaded } from "../../ui/problem.js";
import { SessionState } from "../../ui/session-table.js";
import { Conversation } from "./conversation.js";
import { Files } from "./files.js";
import { Changes, Cost } from "./review.js";

/** A turn that someone else starts shows after this long. One that is followed shows at once. */
const REFRESH_MS = 3000;

/** @param {Transcript} session */
function tools({ sessionId, title, archived }) {
  const rename = (/** @type {object} */ values) => call("session.rename", { sessionId, ...values });
  const fork = async () => navigate(path`/sessions/${(await call("session.fork", { sessionId })).sessionId}`);
  const archive = () => call("session.archive", { sessionId, archived: !archived });
  const asks = {
    title: "Delete this session?",
    text: "Its history is gone for good, and so is any workspace of its own.",
  };
  async function remove() {
    await call("session.delete", { sessionId });
    remember(`draft/${sessionId}`, undefined);
    navigate("/sessions", { replace: true });
  }
  return html`
    <${FormButton} label="Rename" fields=${[{ name: "title", required: true, value: title }]} submit=${rename} />
    <${Button} label="Fork" run=${fork} />
    <${Button} label=${archived ? "Unarchive" : "Archive"} run=${archive} />
    <${Button} label="Delete" run=${remove} asks=${asks} />`;
}

/** @param {{id: string, tab?: string}} props */
export function Session({ id, tab }) {
  /** @type {Loading<Transcript>} */
  const state = useLoad(() => call("session.status", { sessionId: id }), [id], REFRESH_MS);
  const base = path`/sessions/${id}`;
  const tabs = [
    [base, "Conversation"],
    [`${base}/changes`, "Changes"],
    ...(isUser() ? [[`${base}/files`, "Files"]] : []),
    [`${base}/cost`, "Cost"],
  ];

  /** @param {Transcript} session */
  function body(session) {
    if (tab === "changes") return html`<${Changes} session=${session} />`;
    if (tab === "cost") return html`<${Cost} session=${session} />`;
    if (tab === "files") return html`<${Files} sessionId=${session.sessionId} />`;
    return html`<${Conversation} session=${session} refresh=${state.reload} />`;
  }

  const session = state.value;
  const about =
    session &&
    html`
      <${SessionState} status=${session.sessionStatus} lastTurn=${session.lastTurn} />
      ${session.archived && html`<span>Archived</span>`}
      ${session.goal && html`<span>Goal: ${session.goal.status}</span>`}
      <code>${session.sessionId}</code>`;
  return html`
    <div class="session-top">
      <${Page} title=${session?.title || "Session"} parent=${["/sessions", "Sessions"]} about=${about}
        tools=${session && tools(session)} />
      <${Tabs} tabs=${tabs} />
    </div>
    ${loaded(state, body)}`;
}
