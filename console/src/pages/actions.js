// Any installed action, as a form that is made from its manifest. Nothing here knows a family.

import { isUser, me } from "../lib/account.js";
import { Failure, path, request } from "../lib/api.js";
import { html, useEffect, useRef, useState } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { useQuery } from "../lib/router.js";
import { stream } from "../lib/stream.js";
import { Empty, Page, Section } from "../ui/basics.js";
import { confirm } from "../ui/dialogs.js";
import { Form } from "../ui/form.js";
import { loaded } from "../ui/problem.js";
import { projectChoices, useProject } from "../ui/project.js";
import { Search } from "../ui/search.js";
import { Result } from "../ui/views.js";

/** With more parameters than this, the optional ones are folded away. */
const FEW = 7;
const SHOWN_EVENTS = 200;

/** @param {Action} action */
const mayCall = ({ audience }) =>
  audience === "agents" || (audience === "person" && isUser()) || (audience !== "component" && me.operator);

/** @returns {Promise<Family[]>} */
async function callable() {
  /** @type {Family[]} */
  const families = await request("GET", "/api/commands");
  return families.map((family) => ({ ...family, actions: family.actions.filter(mayCall) }));
}

export function Actions() {
  const [query] = useQuery("query");
  const words = query.toLowerCase().split(" ");
  /** @param {Family} family */
  function card({ name, description, actions }) {
    const matches = (/** @type {Action} */ action) =>
      words.every((word) => `${name}.${action.name} ${action.title}`.toLowerCase().includes(word));
    const line = (/** @type {Action} */ action) =>
      html`<li><a href=${path`/actions/${name}/${action.name}`}>${action.name}</a> <span class="muted">
        ${action.title}</span></li>`;
    const lines = actions.filter(matches).map(line);
    return lines.length > 0
      ? html`<section class="card"><h2>${name}</h2><p class="muted">${description}</p><ul class="bare">
        ${lines}</ul></section>`
      : [];
  }
  const show = (/** @type {Family[]} */ families) => {
    const cards = families.flatMap(card);
    return cards.length > 0
      ? html`<div class="cards">${cards}</div>`
      : html`<${Empty} title="No action matches"><p>Try other words.</p><//>`;
  };
  return html`
    <${Page} title="Actions" about="All that the installed components offer you">
      <div class="filters"><${Search} label="Search actions" /></div>
      ${loaded(useLoad(callable, []), show)}
    <//>`;
}

/** A box cannot tell "no" from the action's default, which may be yes. @param {Field} field @returns {Field} */
function withDefault(field) {
  if (field.type !== "boolean" || field.required) return field;
  return {
    ...field,
    type: "enum",
    choices: [
      ["true", "Yes"],
      ["false", "No"],
    ],
  };
}

/** @param {Action} action @param {string} projectId @returns {Field[]} */
function fieldsOf({ parameters, scope }, projectId) {
  const own = parameters.filter(({ name, operatorOnly }) => name !== "directory" && (me.operator || !operatorOnly));
  const namesSession = own.some((field) => field.namesSession && field.required);
  const fields = own.map(withDefault).map((field, index) => {
    if (scope === "none" || field.name !== "projectId") return { ...field, rare: !field.required && index >= FEW };
    const value = namesSession || (scope === "optional" && !isUser()) ? undefined : projectId;
    return /** @type {Field} */ ({
      name: field.name,
      label: "Project",
      type: "enum",
      placeholder: "None",
      choices: projectChoices(),
      value,
    });
  });
  const directory = parameters.find(({ name }) => name === "directory");
  if (directory && scope === "none") return [...fields, directory];
  const inPlace = { name: "directory", rare: true, help: "A folder on the server, in place of the project" };
  return directory && me.operator ? [...fields, inPlace] : fields;
}

/** @param {{family: string, action: Action}} props */
function Trial({ family, action }) {
  const { projectId } = useProject();
  const [result, setResult] = useState(/** @type {Json} */ (undefined));
  const [events, setEvents] = useState(/** @type {string[]} */ ([]));
  const leaving = useRef(new AbortController());
  useEffect(() => () => leaving.current.abort(), []);
  const name = `${family}.${action.name}`;

  /** @param {Record<string, Json>} values */
  async function run(values) {
    // A manifest says only whether an action changes anything, and not whether that can be undone.
    const question = { title: `Run ${name}?`, text: `${action.title}. This may change or delete things.` };
    if (!action.readOnly && !(await confirm(question, "Run"))) return;
    setResult(undefined);
    setEvents([]);
    const input = action.scope !== "none" && values.directory ? { ...values, projectId: undefined } : values;
    const note = (/** @type {string} */ _, /** @type {{message?: unknown}} */ { message }) =>
      typeof message === "string" && setEvents((before) => [...before, message].slice(-SHOWN_EVENTS));
    setResult(await stream(name, input, leaving.current.signal, note));
  }

  return html`
    <${Form} fields=${fieldsOf(action, projectId)} verb="Run" submit=${run} />
    <div aria-live="polite">
      ${events.length > 0 && html`<${Section} title="Events"><pre class="block">${events.join("\n")}</pre><//>`}
      ${result && html`<${Section} title="Result"><${Result} action=${action} result=${result} /><//>`}
    </div>`;
}

/** @param {{family: string, name: string}} props */
export function ActionPage({ family, name }) {
  const found = useLoad(async () => {
    const action = (await callable())
      .find((other) => other.name === family)
      ?.actions.find((other) => other.name === name);
    if (!action) throw new Failure({ code: "not-found", error: "there is no such action for you; it may be disabled" });
    return action;
  }, [family, name]);
  return html`
    <${Page} title="${family}.${name}" parent=${["/actions", "Actions"]} about=${found.value?.title}>
      ${loaded(found, (action) => html`<${Trial} family=${family} action=${action} />`)}
    <//>`;
}
