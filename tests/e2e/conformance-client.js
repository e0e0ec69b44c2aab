// The client that MCP's conformance suite runs: an operator, who adds the suite's server as a connector with the CLI.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

const { CHAMBERLAIN, MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: context = "{}" } = process.env;
const { client_id: clientId, client_secret: clientSecret } = JSON.parse(context);
const name = `suite-${process.pid}`;

function connector(words, input) {
  const { stdout } = spawnSync(CHAMBERLAIN, ["connector", ...words, "--json"], { input, encoding: "utf8" });
  console.error(stdout);
  return JSON.parse(stdout);
}

async function signIn(scopes = "") {
  const flags = scopes.split(" ").flatMap((scope) => (scope ? ["--scope", scope] : []));
  const login = spawn(CHAMBERLAIN, ["connector", "login", name, ...flags]);
  const ended = once(login, "exit");
  for await (const line of createInterface({ input: login.stderr })) {
    console.error(line);
    if (line.trim().startsWith("http")) await fetch(line.trim());
  }
  await ended;
}

const flow = scenario.includes("client-credentials") ? "client-credentials" : "sign-in";
const oauth = scenario.startsWith("auth/") ? ["--oauth", flow] : [];
const client = clientId ? ["--client-id", clientId, "--client-secret"] : [];
// The suite expects this address as the id of a client that has a metadata document. Nothing fetches it.
if (scenario.endsWith("cimd")) client.push("--client-id", "https://conformance-test.local/client-metadata.json");
connector(["add", name, "--url", process.argv.at(-1), ...oauth, ...client], clientSecret);
if (oauth.includes("sign-in")) await signIn();

const [tool] = connector(["list", name]).connectors?.[0].tools ?? [];
if (tool) {
  const call = () => connector(["call", "--connector", name, "--tool", tool.name, "--arguments", '{"a":2,"b":3}']);
  const scope = call().error?.scope;
  if (scope) {
    await signIn(scope);
    call();
  }
}
connector(["remove", name]);
