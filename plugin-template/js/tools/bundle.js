// How jco's bundler, Rolldown, joins the author's files, the SDK and npm's packages into one module.

import { writeFileSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { relative, resolve } from "node:path";
import { hostModule, interfaceOf, OWN_MODULES } from "./host-module.js";
import { placesOf } from "./places.js";
import { VERSION } from "./wit.js";

// build.js runs jco in the component's folder.
const FOLDER = process.cwd();
const HOST = "\0host/";

// jco's versions of these need imports that Chamberlain lacks, so no component with one would install. unenv's load,
// and throw where they would need a system.
const PORTABLE_MODULES = new Set(
  "child_process cluster console dgram dns dns/promises http http2 https inspector net os path path/posix process \
sqlite tls trace_events tty v8 wasi worker_threads zlib".split(" "),
);

const jco = createRequire(resolve(FOLDER, "build.js")).resolve("@bytecodealliance/jco");

/** @param {{ id?: string, exporter?: string }} log */
function explainUnresolved({ id = "", exporter = "" }) {
  const cause = `${relative(FOLDER, id)} imports ${exporter}`;
  if (isBuiltin(exporter)) return `${cause}, which a component does not have.`;
  return `${cause}, which is not installed. Run \`npm install ${/^(@[^/]+\/)?[^/]+/.exec(exporter)?.[0]}\`.`;
}

/** @type {import("rolldown").Plugin} */
const chamberlain = {
  name: "chamberlain",

  // jco's plugins rewrite a few expressions within their lines, and give no map. Rolldown would drop the file's.
  options({ plugins }) {
    for (const plugin of Object([plugins]).flat(Infinity)) {
      const { name, transform } = plugin ?? {};
      if (!name?.startsWith("jco-") || typeof transform !== "function") continue;
      plugin.transform = (/** @type {string} */ source, /** @type {string} */ id) => {
        const code = transform(source, id);
        return code && { code, map: null };
      };
    }
  },

  resolveId(specifier, importer) {
    if (importer?.startsWith(HOST) && interfaceOf(specifier)) return { id: specifier, external: true };
    const name = interfaceOf(specifier);
    if (name) return HOST + name;

    const builtIn = specifier.replace(/^node:/, "");
    const own = OWN_MODULES.get(builtIn);
    if (own) return resolve(FOLDER, own);
    return PORTABLE_MODULES.has(builtIn) ? createRequire(jco).resolve(`unenv/node/${builtIn}`) : null;
  },

  load(id) {
    if (!id.startsWith(HOST)) return null;
    const name = id.slice(HOST.length);
    const importHost = `import * as host from "chamberlain:component/${name}@${VERSION}";`;
    return hostModule(name, importHost, resolve(FOLDER, "sdk/arguments.js"));
  },

  generateBundle(_, bundle) {
    for (const [name, file] of Object.entries(bundle)) {
      // jco refuses a source map as a file of its own.
      if (name.endsWith(".map")) delete bundle[name];
      if (file.type !== "chunk" || !file.map) continue;

      const foreign = file.imports.find((specifier) => /^(jco|wasi):/.test(specifier));
      if (foreign) this.error(`A module needs ${foreign}, which a component does not have. Do without that module.`);

      const places = JSON.stringify(placesOf(file.map));
      writeFileSync(resolve(FOLDER, "build/places.json"), places);
      // It stays on one line, so the map stays true.
      file.code = file.code.replace("__PLACES__", () => places);
    }
  },
};

/** @type {import("rolldown").RolldownOptions} */
export default {
  plugins: [chamberlain],
  // The engine has the web's APIs and no DOM, as a worker does.
  resolve: {
    conditionNames: ["worker", "browser", "default"],
    aliasFields: [["browser"]],
    mainFields: ["browser", "module", "main"],
  },
  // jco's default would rewrite `async`, and refuse an `await` outside a function.
  transform: { target: "es2022" },
  output: {
    sourcemap: "hidden",
    sourcemapPathTransform: (source, map) => relative(FOLDER, resolve(map, "..", source)),
  },
  onLog(level, log, print) {
    if (log.code === "UNRESOLVED_IMPORT") throw new Error(explainUnresolved(log));
    print(level, log);
  },
};
