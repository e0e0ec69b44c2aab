// The interface `events`.

import { hostError, state } from "./state.js";

/** @type {typeof import("chamberlain:component/events")} */
export const events = {
  isStreamed: () => state.isStreamed,
  lastEventId: () => state.lastEventId,

  emit(events) {
    for (const { name } of events) {
      if (["result", "error"].includes(name) || !/^[a-z0-9-]{1,30}$/.test(name)) {
        throw hostError("invalid-input", `"${name}" is no name for an event`);
      }
    }
    state.emitted.push(...events);
  },
};
