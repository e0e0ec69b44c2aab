// Chamberlain's plugin for OpenCode: `server` is what 1.x calls, and `setup` what 2.x calls.
// It holds no knowledge of any action. The server writes the tools' definitions beside this folder.

import { briefing, callTool, checkToolAllowed, definitions, shared } from "./callback.js";
import { checkFileTool, refuseProjectModules, shellEnvironment } from "./confine.js";
import { guardWorkspace } from "./workspace.js";

/** @import { Context1, Context2, Hooks1 } from "./opencode.d.ts" */

/** @param {Context1} context @returns {Promise<Hooks1>} */
async function server({ directory }) {
  refuseProjectModules(directory);
  /** @type {Hooks1["tool"]} */
  const tool = {};
  for (const { name, description } of definitions().tools) {
    tool[name] = {
      description,
      args: {},
      async execute(input, call) {
        const caller = { sessionId: call.sessionID, contextDirectory: call.directory };
        const { text, images, metadata } = await callTool(name, input, caller, call.abort);
        const attachments = images.map(({ name, mime, url }) => ({ type: "file", filename: name, mime, url }));
        return { output: text, title: metadata.title, metadata, attachments };
      },
    };
  }
  return {
    tool,
    // This runs before every model call, which is what keeps the schema current.
    async "tool.definition"({ toolID }, output) {
      if (!Object.hasOwn(tool, toolID)) return;
      const current = definitions().tools.find(({ name }) => name === toolID);
      output.description = current?.description ?? "This tool has been removed. Do not call it.";
      output.jsonSchema = current?.schema ?? { type: "object", properties: {} };
    },
    async "tool.execute.before"({ tool, sessionID }, { args }) {
      checkFileTool(tool, args, directory);
      await checkToolAllowed(tool, args, sessionID);
    },
    async "shell.env"(_, { env }) {
      Object.assign(env, shellEnvironment(directory), { OPENCODE_CONFIG_CONTENT: undefined });
    },
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      if (!sessionID) return;
      const texts = await briefing({ sessionId: sessionID, contextDirectory: directory });
      system.push(...texts);
    },
  };
}

/** @param {Context2} context @returns {Promise<() => void>} */
async function setup(context) {
  const { directory } = context.location;
  if (shared.isUsers) await guardWorkspace(context);
  await context.tool.transform((tools) => {
    for (const { name, description, schema } of definitions().tools) {
      tools.add({
        name,
        description,
        input: schema,
        options: { codemode: false },
        async execute(input, call) {
          const caller = { sessionId: call.sessionID, contextDirectory: directory };
          const written = typeof input.written === "string" ? JSON.parse(input.written) : input;
          const { text, images, metadata } = await callTool(name, written, caller, call.signal);
          const files = images.map(({ name, mime, url }) => ({ type: "file", name, mime, uri: url }));
          return { content: files.length > 0 ? [{ type: "text", text }, ...files] : text, metadata };
        },
      });
    }
  });
  await context.tool.hook("execute.before", async (call) => {
    checkFileTool(call.tool, call.input, directory);
    await checkToolAllowed(call.tool, call.input, call.sessionID);
    // OpenCode 2 would refuse what its schema check dislikes outside the envelope. So it is shown
    // a call that passes, and the server checks the one that the model wrote.
    const definition = definitions().tools.find(({ name }) => name === call.tool);
    const [action] = Object.keys(definition?.titles ?? {});
    if (action) call.input = { action, written: JSON.stringify(call.input ?? {}) };
  });
  await context.shell.hook("create.before", ({ env }) => {
    delete env.OPENCODE_CONFIG_CONTENT;
    Object.assign(env, shellEnvironment(directory));
  });
  await context.session.hook("context", async ({ sessionID, system }) => {
    const texts = await briefing({ sessionId: sessionID, contextDirectory: directory });
    system.push(...texts.map((text) => ({ type: "text", text })));
  });

  // Each directory has its own instance, and one call from the server reloads them all.
  const reload = () => context.tool.reload();
  shared.reloads.add(reload);
  const methods = { tools: { input: { type: "object" }, output: { type: "array", items: { type: "string" } } } };
  await context.rpc.register(
    { id: "chamberlain", methods, events: {} },
    {
      async tools() {
        await Promise.allSettled([...shared.reloads].map((each) => each()));
        return (await context.tool.list()).map(({ id }) => id);
      },
    },
  );
  return () => void shared.reloads.delete(reload);
}

export default { id: "chamberlain", server, setup };
