// The skills that all agents share, and the changes to them that wait for the operator.

import { me } from "../lib/account.js";
import { call, path } from "../lib/api.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { navigate, useQuery } from "../lib/router.js";
import { Empty, Facts, Page, Section, Tabs, Time, table } from "../ui/basics.js";
import { Button, FormButton } from "../ui/buttons.js";
import { Diff } from "../ui/diff.js";
import { Markdown } from "../ui/markdown.js";
import { Pager } from "../ui/pager.js";
import { loaded } from "../ui/problem.js";
import { Search } from "../ui/search.js";

/** @typedef {{name: string, description: string, savedAt: number, body: string, files: string[]}} SkillRecord */
/** @typedef {{version: number, savedAt: number, change: string, author?: string}} Version */
/** @typedef {{proposalId: string, name: string, author: string, savedAt: number, diff: string}} Proposal */

const TABS = [
  ["/skills", "Approved"],
  ["/proposals", "Proposals"],
];

/** @param {string} label @param {SkillRecord} [skill] */
function saveButton(label, skill) {
  /** @type {Field[]} */
  const fields = [
    ...(skill ? [] : [{ name: "name", required: true, placeholder: "release-notes" }]),
    {
      name: "description",
      required: true,
      value: skill?.description,
      help: "When to use it. Every agent is told this",
    },
    { name: "body", label: "Instructions", required: true, multiline: true, value: skill?.body },
  ];
  async function save(/** @type {object} */ values) {
    const { status } = await call("skill.save", { name: skill?.name, ...values });
    return { message: status === "proposed" ? "Proposed. It counts once the operator has approved it." : "Saved." };
  }
  const verb = me.operator ? "Save" : "Propose";
  return html`
    <${FormButton} label=${label} look=${skill ? "" : "primary"} verb=${verb} fields=${fields} submit=${save} />`;
}

export function Skills() {
  const [query] = useQuery("query");
  const [cursor] = useQuery("cursor");
  const list = useLoad(() => call("skill.list", { query, cursor }), [query, cursor]);
  const show = (/** @type {{skills: SkillRecord[], nextCursor?: string}} */ { skills, nextCursor }) => [
    table({
      rows: skills,
      empty: html`
        <${Empty} title="No skills"><p>A skill is a set of instructions that every agent can look up.</p><//>`,
      columns: [
        ["Skill", ({ name }) => html`<a href=${path`/skills/${name}`}>${name}</a>`, "fixed"],
        ["Description", (skill) => html`<span class="clipped">${skill.description}</span>`, "wide"],
        ["Changed", (skill) => html`<${Time} at=${skill.savedAt} />`, "number"],
      ],
    }),
    html`<${Pager} next=${nextCursor} />`,
  ];
  return html`
    <${Page} title="Skills" tools=${list.value && saveButton("New skill")}>
      <${Tabs} tabs=${TABS} />
      <div class="filters"><${Search} label="Search skills" /></div>
      ${loaded(list, show)}
    <//>`;
}

/** @param {string} name @param {Version[]} versions */
function historyTable(name, versions) {
  const canRestore = (/** @type {Version} */ old) => me.operator && old !== versions[0] && old.change === "saved";
  const restore = (/** @type {Version} */ old) =>
    canRestore(old) &&
    html`<${Button} label="Restore" look="small" run=${() => call("skill.restore", { name, version: old.version })} />`;
  return table({
    rows: versions,
    columns: [
      ["Version", (old) => old.version],
      ["Change", ({ change, author }) => (author ? `${change} by ${author}` : change), "wide"],
      ["When", (old) => html`<${Time} at=${old.savedAt} />`, "number"],
      ["Restore", restore, "tools"],
    ],
  });
}

/** @param {{name: string}} props */
export function Skill({ name }) {
  /** @type {Loading<{skill: SkillRecord}>} */
  const found = useLoad(() => call("skill.read", { name }), [name]);
  const history = useLoad(() => call("skill.history", { name }), [name]);
  const skill = found.value?.skill;
  const text = me.operator ? "Agents are no longer told of it. Its history stays." : "The operator decides on this.";
  const remove = () => call("skill.delete", { name }).then(() => navigate(me.operator ? "/skills" : "/proposals"));
  const tools = skill && [
    saveButton("Edit", skill),
    html`<${Button} label="Delete" asks=${{ title: `Delete ${name}?`, text }} run=${remove} />`,
  ];
  const show = (/** @type {{skill: SkillRecord}} */ { skill: { body, files } }) =>
    html`<div class="stack"><${Markdown} text=${body} /><${Facts}
      facts=${[["Further files", files.join(", ")]]} /></div>`;
  return html`
    <${Page} title=${name} parent=${["/skills", "Skills"]} about=${skill?.description} tools=${tools}>
      ${loaded(found, show)}
      ${history.value && html`<${Section} title="History">${historyTable(name, history.value.versions)}<//>`}
    <//>`;
}

/** @param {Proposal} proposal */
function proposalCard({ proposalId, name, author, savedAt, diff }) {
  const decide = (/** @type {string} */ action) => () => call(action, { name, proposalId });
  const asks = { title: `Drop this proposal for ${name}?`, text: "Its text is lost." };
  const tools = html`
    ${me.operator && html`<${Button} label="Approve" look="primary" run=${decide("skill.approve")} />`}
    <${Button} label=${me.operator ? "Reject" : "Withdraw"} asks=${asks} run=${decide("skill.reject")} />`;
  return html`
    <${Section} key=${proposalId} title=${name} tools=${tools}>
      <p class="muted">By ${author}, <${Time} at=${savedAt} /></p>
      <div class="file"><${Diff} patch=${diff} /></div>
    <//>`;
}

export function Proposals() {
  const list = useLoad(() => call("skill.proposals"), []);
  const show = (/** @type {{proposals: Proposal[]}} */ { proposals }) =>
    proposals.length > 0
      ? proposals.map(proposalCard)
      : html`<${Empty} title="No proposals wait">
        <p>What users and agents save shows here, for the operator to approve.</p><//>`;
  return html`<${Page} title="Skills"><${Tabs} tabs=${TABS} />${loaded(list, show)}<//>`;
}
