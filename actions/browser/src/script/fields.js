// Fields that take no typing: they are set here, and tell the page as they would after a person's choice.
import { find, Refusal } from "./selectors.js";
import { cut } from "./text.js";
import { native } from "./tree.js";

/** @typedef {{ name: string, type: string, base64: string }} Upload */

/** @param {Element} field */
export function announceChange(field) {
  for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true }));
}

/** @param {string} selector @param {string[]} values Labels or values. No other option stays chosen. */
export function chooseOptions(selector, values) {
  const field = find(selector);
  if (!(field instanceof HTMLSelectElement)) throw new Refusal("invalid", `${selector} is no select`);
  if (field.disabled) throw new Refusal("unready", `${selector} is disabled`);
  if (values.length > 1 && !field.multiple) throw new Refusal("invalid", `${selector} takes only one option`);

  const options = [...field.options].filter((option) => !option.disabled);
  const chosen = values.map((wanted) => {
    const option = options.find(({ label }) => label === wanted) ?? options.find(({ value }) => value === wanted);
    if (option) return option;
    const labels = options.map(({ label }) => label).join(", ");
    throw new Refusal("invalid", cut(`${selector} has no option ${wanted}. It has ${labels}`, 1000));
  });
  field.focus();
  for (const option of field.options) option.selected = chosen.includes(option);
  announceChange(field);
}

/** @param {string} selector A file input, its label, or what holds it. It may be hidden. @param {Upload[]} uploads */
export function giveFiles(selector, uploads) {
  const element = find(selector);
  const labelled = element instanceof HTMLLabelElement ? element.control : null;
  const field = labelled ?? native(element).querySelector("input[type=file]") ?? element;
  if (!(field instanceof HTMLInputElement) || field.type !== "file") {
    throw new Refusal("invalid", `${selector} is no file input`);
  }
  if (field.disabled) throw new Refusal("unready", `${selector} is disabled`);
  if (uploads.length > 1 && !field.multiple) throw new Refusal("invalid", `${selector} takes only one file`);

  const transfer = new DataTransfer();
  for (const { name, type, base64 } of uploads) {
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    transfer.items.add(new File([bytes], name, { type }));
  }
  field.files = transfer.files;
  announceChange(field);
}
