// The interface `call`.

import { createHash } from "node:crypto";
import { hostError, state } from "./state.js";

/** @type {Record<string, bigint>} */
const MILLISECONDS = { s: 1000n, m: 60_000n, h: 3_600_000n, d: 86_400_000n };

/** @type {typeof import("chamberlain:component/call")} */
export const call = {
  getCaller: () => state.caller,
  getUser: () => state.user,
  getScope: () => state.scope,
  isOwnScope: () => true,
  awakeSince: () => 0n,
  getId: () => "call",
  isRunning: (id) => id === "call",
  now: () => state.now,
  timeZone: () => "UTC",
  config: (key) => state.config.get(key),

  // It knows epoch milliseconds, and whole seconds, minutes, hours and days.
  parseSince(text) {
    const [, count, unit] = /^(\d+)([smhd]?)$/.exec(text) ?? [];
    if (!count) throw hostError("invalid-input", `"${text}" must be a length of time`);
    const time = unit ? state.now - BigInt(count) * MILLISECONDS[unit] : BigInt(count);
    return time < 0n ? 0n : time;
  },

  // Another number each time, and the same ones in each run.
  random: () => createHash("sha256").update(String(state.calls.length)).digest().readBigUInt64BE(),

  sleep(milliseconds) {
    state.now += BigInt(milliseconds);
  },

  log(_, message) {
    state.log.push(message);
  },

  progress() {},

  notice(message) {
    state.notices.push(message);
  },

  setFailureDetails(details) {
    state.failureDetails = JSON.parse(details);
  },
};
