// One input for each type of parameter, and the value that is read from it.

import { labelOf } from "../lib/format.js";
import { html, useId } from "../lib/html.js";

/** @param {Field} field */
const isJson = ({ type, items }) => type === "object" || type === "variant" || items !== undefined;

/** @param {Field} field */
const labelFor = (field) => field.label ?? labelOf(field.name);

/** @param {Field} field @returns {[string, string][] | undefined} */
const choicesOf = (field) => field.choices ?? field.values?.map((value) => [value, value]);

/** @param {Field} field */
function hintFor(field) {
  const form = isJson(field) ? "As JSON." : field.type === "list" && !field.choices ? "One on each line." : "";
  const words = field.help ?? field.description;
  return [words && `${words.replace(/\.$/, "")}.`, form].filter(Boolean).join(" ");
}

/** @param {Field} field @param {Record<string, Json>} shared The attributes that every kind has */
function control(field, shared) {
  const { type = "string", value = "", placeholder } = field;
  if (type === "file") return html`<input type="file" ...${shared} />`;
  if (type === "enum") {
    const choices = [...(field.required ? [] : [["", placeholder ?? "Default"]]), ...(choicesOf(field) ?? [])];
    const option = (/** @type {string[]} */ [choice, text]) =>
      html`<option key=${choice} value=${choice} defaultSelected=${choice === value}>${text}</option>`;
    return html`<select ...${shared}>${choices.map(option)}</select>`;
  }
  const typed = { ...shared, placeholder, defaultValue: value, autocomplete: "off" };
  if (type === "integer" || type === "number") {
    const step = type === "integer" ? 1 : "any";
    return html`<input type="number" min=${field.minimum} max=${field.maximum} step=${step} ...${typed} />`;
  }
  if (field.multiline || field.fromFile) return html`<textarea rows="6" dir="auto" ...${typed} />`;
  if (isJson(field) || type === "list") return html`<textarea rows="3" class="mono" spellcheck=${false} ...${typed} />`;
  return html`<input type=${field.secret ? "password" : "text"} ...${typed} />`;
}

/** @param {{field: Field}} props */
export function Input({ field }) {
  const id = useId();
  const { name, required, value } = field;
  const hint = hintFor(field);
  const hintLine = hint && html`<small id="${id}-hint">${hint}</small>`;
  const described = { "aria-describedby": hint ? `${id}-hint` : undefined };

  if (field.type === "boolean") {
    return html`
      <div class="field">
        <label class="check">
          <input type="checkbox" name=${name} defaultChecked=${Boolean(value)} ...${described} />${labelFor(field)}
        </label>
        ${hintLine}
      </div>`;
  }
  if (field.type === "list" && field.choices) {
    const box = (/** @type {[string, string]} */ [choice, text]) => html`
      <label class="check">
        <input type="checkbox" name=${name} value=${choice} defaultChecked=${value?.includes(choice)} />${text}
      </label>`;
    return html`
      <fieldset class="field" ...${described}>
        <legend>${labelFor(field)}</legend><div class="row">${field.choices.map(box)}</div>${hintLine}
      </fieldset>`;
  }
  return html`
    <div class="field">
      <label for=${id}>${labelFor(field)}${!required && html` <span class="optional">optional</span>`}</label>
      ${control(field, { id, name, required, ...described })}
      ${hintLine}
    </div>`;
}

/** As it stands in the form, so that it can be put back there. @param {Field} field @param {FormData} form */
export function typedIn(field, form) {
  if (field.type === "boolean") return form.has(field.name);
  if (field.type === "list" && field.choices) return form.getAll(field.name);
  return form.get(field.name) ?? "";
}

/** Undefined for what is left empty. @param {Field} field @param {FormData} form @returns {Json} */
export function valueIn(field, form) {
  const typed = typedIn(field, form);
  // False is sent only where it says something: an action's default may be true.
  if (typeof typed === "boolean") return typed || (field.required || field.value !== undefined ? false : undefined);
  if (typed instanceof File) return typed.name ? typed : undefined;
  if (Array.isArray(typed)) return typed;
  if (typed.trim() === "") return undefined;
  if (field.type === "integer" || field.type === "number") return Number(typed);
  if (isJson(field)) return parsed(field, typed);
  if (field.type !== "list") return typed;
  return typed.split("\n").flatMap((line) => line.trim() || []);
}

/** @param {Field} field @param {string} text */
function parsed(field, text) {
  if (field.values?.includes(text.trim())) return text.trim();
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${labelFor(field)} is not JSON: ${/** @type {Error} */ (error).message}`);
  }
}
