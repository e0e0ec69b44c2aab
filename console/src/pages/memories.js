// What agents remember, and what was learned from sessions.

import { call, path } from "../lib/api.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { useQuery } from "../lib/router.js";
import { Empty, Page, Tabs, Time, table } from "../ui/basics.js";
import { Button, FormButton } from "../ui/buttons.js";
import { openDialog } from "../ui/dialogs.js";
import { Form } from "../ui/form.js";
import { loaded } from "../ui/problem.js";
import { useProject } from "../ui/project.js";
import { Search } from "../ui/search.js";

/** @typedef {{memoryId: string, title: string, type: string, scope: string}} Memory */
/**
 * @typedef {{lessonId: string, kind: string, title: string, sessionId: string, learnedAt: number, problem?:
 *   string}} Lesson
 */

const TABS = [
  ["/memories", "Saved"],
  ["/memories/learned", "Learned"],
];

/** @type {Field} */
const BODY = { name: "body", label: "Text", required: true, multiline: true };

/** @type {Field[]} */
const FIELDS = [
  { name: "title", required: true, help: "Agents are told the titles. One that exists is replaced" },
  BODY,
  {
    name: "scope",
    label: "For",
    help: "A project's members share its memories. The operator's are kept apart from theirs",
    type: "enum",
    required: true,
    choices: [
      ["project", "This project"],
      ["global", "All my projects"],
    ],
  },
];

/** @param {string} projectId @param {Memory} memory */
async function edit(projectId, { memoryId, title, scope }) {
  const { memory } = await call("memory.read", { projectId, memoryId, scope });
  openDialog(title, (close) => {
    const save = (/** @type {object} */ values) =>
      call("memory.save", { projectId, scope, title, ...values }).then(() => close());
    return html`
      <${Form} fields=${[{ ...BODY, value: memory.body }]} verb="Save" submit=${save} onCancel=${() => close()} />`;
  });
}

export function Memories() {
  const { projectId, picker } = useProject();
  const [query] = useQuery("query");
  const read = () => (query.trim() ? call("memory.search", { projectId, query }) : call("memory.list", { projectId }));
  const list = useLoad(read, [projectId, query]);

  const save = (/** @type {object} */ values) => call("memory.save", { projectId, ...values });
  const tools = (/** @type {Memory} */ memory) => html`
    <${Button} label="Open" look="small" run=${() => edit(projectId, memory)} />
    <${Button} label="Delete" look="small" asks=${{ title: `Delete ${memory.title}?`, text: "Agents forget it." }}
      run=${() => call("memory.delete", { projectId, scope: memory.scope, memoryId: memory.memoryId })} />`;
  const show = (/** @type {{memories: Memory[]}} */ { memories }) =>
    table({
      rows: memories,
      keyOf: (memory) => memory.memoryId,
      empty: html`<${Empty} title="No memories"><p>Ask an agent to remember something, or add one here.</p><//>`,
      columns: [
        ["Title", (memory) => memory.title, "wide"],
        ["Kind", (memory) => memory.type],
        ["For", (memory) => (memory.scope === "global" ? "All my projects" : "This project"), "fixed"],
        ["Change", tools, "tools"],
      ],
    });
  const addButton = html`<${FormButton} label="New memory" look="primary" fields=${FIELDS} submit=${save} />`;
  return html`
    <${Page} title="Memories" tools=${list.value && addButton}>
      <${Tabs} tabs=${TABS} />
      <div class="filters"><${Search} label="Search memories" />${picker}</div>
      ${loaded(list, show)}
    <//>`;
}

export function Lessons() {
  const list = useLoad(() => call("learning.list"), []);
  const undo = (/** @type {Lesson} */ { lessonId, title }) => html`
    <${Button} label="Undo" look="small" run=${() => call("learning.undo", { lessonId })}
      asks=${{ title: `Undo ${title}?`, text: "Its memory is deleted, or its proposal is dropped." }} />`;
  const show = (/** @type {{lessons: Lesson[]}} */ { lessons }) =>
    table({
      rows: lessons,
      keyOf: (lesson) => lesson.lessonId,
      empty: html`<${Empty} title="Nothing was learned yet"><p>Sessions are reviewed once they have stopped.</p><//>`,
      columns: [
        [
          "Lesson",
          ({ title, problem }) => html`${title}${problem && html`<small>Not kept: ${problem}</small>`}`,
          "wide",
        ],
        ["Kind", (lesson) => lesson.kind],
        ["From", (lesson) => html`<a href=${path`/sessions/${lesson.sessionId}`}>Its session</a>`, "fixed"],
        ["Learned", (lesson) => html`<${Time} at=${lesson.learnedAt} />`, "number"],
        ["Undo", undo, "tools"],
      ],
    });
  return html`<${Page} title="Memories"><${Tabs} tabs=${TABS} />${loaded(list, show)}<//>`;
}
