// The plugin's part in a user's runtime: it keeps each session to its workspace, and decides what asks.

import { isRoundApproved } from "./callback.js";
import { FILE_TOOLS, placesIn, within } from "./confine.js";

/** @import { Context2, Evaluation2, ToolCall2 } from "./opencode.d.ts" */

const ASKING_ACTIONS = ["shell", "edit"];

/** @param {Context2} context */
export async function guardWorkspace(context) {
  await context.tool.hook("execute.before", (call) => checkTool(call, context.location.directory));
  await context.permission.hook("evaluate", decide);
}

/** It sees the calls inside Code Mode too. @param {ToolCall2} call @param {string} workspace */
function checkTool(call, workspace) {
  if (call.tool === "subagent" || call.tool.startsWith("opencode_")) {
    throw new Error(`${call.tool} is closed to users' agents`);
  }
  if (call.tool === "shell" && typeof call.input?.command === "string") {
    // OpenCode asks only about the commands that it finds, and bash can run one that it does not.
    call.input = { ...call.input, command: `:\n${call.input.command}` };
  }
  if (!FILE_TOOLS.includes(call.tool)) return;
  for (const { named, targets } of placesIn(call.input, workspace)) {
    if (!targets.every((target) => within(target, workspace))) {
      throw new Error(`${named} is outside this session's workspace`);
    }
  }
}

/** A denial stands, whatever was approved. @param {Evaluation2} evaluation */
async function decide(evaluation) {
  if (evaluation.effect === "deny") return;
  if (evaluation.effect === "allow" && !ASKING_ACTIONS.includes(evaluation.action)) return;
  evaluation.effect = (await isRoundApproved(evaluation.sessionID)) ? "allow" : "ask";
}
