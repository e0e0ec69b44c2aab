// The images and files of a result.

import { bytesOf, saveAs } from "../lib/files.js";
import { html } from "../lib/html.js";

/** No script can be in these. SVG is not among them. */
const IMAGES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** @param {{attachment: Attachment, alt?: string}} props */
export function Attached({ attachment: { name, mediaType, data }, alt }) {
  if (data === undefined) return html`<p>${name}</p>`;
  if (IMAGES.includes(mediaType)) {
    return html`<img class="capture" src="data:${mediaType};base64,${data}" alt=${alt || name} />`;
  }
  return html`<p><button class="small" onClick=${() => saveAs(name, bytesOf(data))}>Download ${name}</button></p>`;
}
