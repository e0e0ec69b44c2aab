// The channels that hear of events, and the notices that have not arrived.

import { isUser } from "../lib/account.js";
import { call } from "../lib/api.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { Empty, Page, Section, Time, table } from "../ui/basics.js";
import { Button, FormButton } from "../ui/buttons.js";
import { reveal } from "../ui/dialogs.js";
import { loaded } from "../ui/problem.js";
import { projectChoices, useProject } from "../ui/project.js";

/** @typedef {{name: string, format: string, origin: string, on: string[], project?: string}} Channel */
/** @typedef {{channel: string, at: number, topic: string, state: string, error?: string}} Undelivered */

const TOPICS = [
  "run.failed",
  "run.succeeded",
  "session.blocked",
  "session.failed",
  "session.stopped",
  "goal.settled",
  "job.*",
];

/** @returns {Field[]} */
const channelFields = () => [
  { name: "name", required: true, placeholder: "ops" },
  { name: "url", label: "URL", required: true, secret: true, help: "It is stored sealed, and not shown again" },
  { name: "format", type: "enum", required: true, values: ["json", "slack", "ntfy"] },
  { name: "on", label: "Events", type: "list", choices: TOPICS.map((topic) => [topic, topic]), value: ["run.failed"] },
  ...(isUser()
    ? []
    : [
        /** @type {Field} */ ({
          name: "projectId",
          label: "Project",
          type: "enum",
          placeholder: "All",
          choices: projectChoices(),
        }),
      ]),
];

/** @param {Undelivered[]} undelivered */
const undeliveredTable = (undelivered) =>
  table({
    rows: undelivered,
    columns: [
      ["Channel", (notice) => notice.channel],
      ["Event", (notice) => notice.topic],
      ["State", (notice) => [notice.state, notice.error].filter(Boolean).join(": "), "wide"],
      ["Since", (notice) => html`<${Time} at=${notice.at} />`, "number"],
    ],
  });

export function Notices() {
  const { projectId, picker } = useProject();
  const scope = isUser() ? { projectId } : {};
  const list = useLoad(() => call("notify.list", scope), [projectId]);

  /** @param {object} values */
  async function add(values) {
    const { secret } = await call("notify.add", { ...values, ...scope });
    if (secret) reveal("The channel's signing secret", { Secret: secret });
  }
  const tools = (/** @type {Channel} */ { name, project }) => {
    const named = { name, projectId: project, ...scope };
    const asks = { title: `Remove ${name}?`, text: "The notices that wait for it are dropped too." };
    return html`
      <${Button} label="Test" look="small" run=${() => call("notify.test", named)} />
      <${Button} label="Remove" look="small" asks=${asks} run=${() => call("notify.remove", named)} />`;
  };
  const show = (/** @type {{channels: Channel[], undelivered: Undelivered[]}} */ { channels, undelivered }) => [
    table({
      rows: channels,
      empty: html`
        <${Empty} title="No channels"><p>Add one to hear of failed runs in Slack, in ntfy or as JSON.</p><//>`,
      columns: [
        ["Channel", (channel) => channel.name],
        ["To", (channel) => `${channel.origin} (${channel.format})`],
        ["Events", (channel) => channel.on.join(", "), "wide"],
        ["Project", (channel) => channel.project ?? "All"],
        ["Change", tools, "tools"],
      ],
    }),
    undelivered.length > 0 && html`<${Section} title="Not delivered">${undeliveredTable(undelivered)}<//>`,
  ];
  const addButton = html`
    <${FormButton} label="New channel" look="primary" verb="Add" fields=${channelFields()} submit=${add} />`;
  return html`<${Page} title="Notices" tools=${[isUser() && picker, addButton]}>${loaded(list, show)}<//>`;
}
