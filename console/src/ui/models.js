// The field for choosing a model.

import { call } from "../lib/api.js";
import { useLoad } from "../lib/load.js";

const MAX_MODELS = 1000;

/** @param {string | undefined} projectId @param {string} [value] @returns {Field} */
export function useModelField(projectId, value) {
  const offered = useLoad(() => call("models.search", { projectId, limit: MAX_MODELS }), [projectId]);
  /** @type {string[]} */
  const models = offered.value?.models.map((/** @type {{model: string}} */ found) => found.model) ?? [];
  const hasNone = offered.value?.total === 0;
  return {
    name: "model",
    type: "enum",
    value,
    values: [...new Set(value ? [value, ...models] : models)],
    help: hasNone ? "OpenCode offers no model. The operator can run `opencode auth login`, and restart it" : undefined,
  };
}
