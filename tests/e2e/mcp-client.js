// Drives Chamberlain with the official MCP client, and prints what it saw for `mcp.rs` to judge.

import { execFileSync } from "node:child_process";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [chamberlain, url, token, component] = process.argv.slice(2);
const operate = (...words) => execFileSync(chamberlain, ["component", ...words], { stdio: "ignore" });

async function explore(transport) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  const call = (name, input, options) => client.callTool({ name, arguments: input }, options);
  const { tools } = await client.listTools();
  const seen = { readOnly: Object.fromEntries(tools.map((tool) => [tool.name, tool.annotations.readOnlyHint])) };

  const turn = { projectId: "app", wait: true, lastAssistant: true };
  seen.answer = (await call("session_create", { ...turn, prompt: "over MCP" })).structuredContent;
  seen.context = (await call("session_list", {})).structuredContent.directory;
  const refused = [
    call("session_create", { directory: "/" }),
    call("session_reply", {}),
    call("session_list", { limit: "x" }),
  ];
  seen.refusals = (await Promise.all(refused)).map((result) => [result.isError, result.structuredContent.code]);
  await call("session_create", { ...turn, prompt: "HOLD never" }, { signal: AbortSignal.timeout(1500) }).catch(
    () => {},
  );

  seen.unknownTool = await call("no_such", {}).catch((error) => error.code);
  seen.progress = [];
  const onprogress = ({ message }) => seen.progress.push(message);
  seen.waited = (await call("session_create", { ...turn, prompt: "SLEEP 500" }, { onprogress })).structuredContent;

  const changed = new Promise((resolve) => client.setNotificationHandler("notifications/tools/list_changed", resolve));
  operate("add", component, "--yes");
  await changed;
  seen.afterChange = (await client.listTools()).tools.map((tool) => tool.name);
  operate("remove", "rogue");
  await client.close();
  return seen;
}

setTimeout(() => process.exit(3), 120_000).unref();
const requestInit = { headers: { authorization: `Bearer ${token}` } };
const stdio = await explore(new StdioClientTransport({ command: chamberlain, args: ["mcp"], env: process.env }));
const http = await explore(new StreamableHTTPClientTransport(new URL("/mcp", url), { requestInit }));
console.log(JSON.stringify({ stdio, http }));
