// Builds build/component.wasm from app.ts or app.js. With `--types`, it only writes the types of the host's interfaces.

import { cpSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { run } from "./tools/run.js";
import { writeTypes } from "./tools/types.js";

/** jco adds to the WIT what a `node:` module needs, so it gets a copy. */
function copyWit() {
  rmSync("build/wit", { recursive: true, force: true });
  cpSync("wit", "build/wit", { recursive: true, dereference: true });
}

function build() {
  const app = existsSync("app.ts") ? "app.ts" : "app.js";
  if (app === "app.ts") run("tsc");

  copyWit();

  // tools/bundle.js fills in the places. They are set up before any of the author's code runs.
  writeFileSync("build/start.js", 'import { mapStacks } from "../sdk/stacks.js";\nmapStacks(__PLACES__);\n');
  writeFileSync("build/component.js", `import "./start.js";\nexport { describe, invoke } from "../${app}";\n`);

  const bundle = ["--bundle", "--bundle-config", "tools/bundle.js"];
  const world = ["--wit", "build/wit", "--world-name", "family", "--disable", "fetch-event"];
  run("jco", "componentize", "build/component.js", ...bundle, ...world, "--out", "build/component.wasm");
}

process.chdir(fileURLToPath(new URL(".", import.meta.url)));
writeTypes();
if (!process.argv.includes("--types")) build();
