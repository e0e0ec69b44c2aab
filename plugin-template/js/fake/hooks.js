// Makes Node load the author's files as the build does.

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { hostModule, interfaceOf, OWN_MODULES } from "../tools/host-module.js";

const FOLDER = new URL("../", import.meta.url).href;

/**
 * Tests and tools keep the real file system.
 *
 * @param {string} url
 */
const isAuthors = (url) =>
  url.startsWith(FOLDER) && !/^(fake|tools|node_modules)\/|\.test\./.test(url.slice(FOLDER.length));

/** @type {import("node:module").ResolveHook} */
export function resolve(specifier, context, next) {
  const own = OWN_MODULES.get(specifier.replace(/^node:/, ""));
  if (own && isAuthors(context.parentURL ?? "")) return { url: FOLDER + own, shortCircuit: true };

  const name = interfaceOf(specifier);
  if (!name) return next(specifier, context);
  const importHost = `import { interfaces } from "${FOLDER}fake/dispatch.js"; const host = interfaces.${name};`;
  const source = hostModule(name, importHost, `${FOLDER}sdk/arguments.js`);
  return { url: `data:text/javascript,${encodeURIComponent(source)}`, shortCircuit: true };
}

/** @type {import("node:module").LoadHook} */
export async function load(url, context, next) {
  if (!url.startsWith("file:") || !url.endsWith(".ts")) return next(url, context);

  const { transformSync } = await import("rolldown/utils").catch(() => {
    throw new Error("Tests in TypeScript need `npm install` first.");
  });
  const path = fileURLToPath(url);
  const { code, map, errors } = transformSync(path, readFileSync(path, "utf8"), { sourcemap: true });
  if (errors.length > 0) throw errors[0];
  const inlineMap = `data:application/json;base64,${Buffer.from(JSON.stringify(map)).toString("base64")}`;
  return { format: "module", source: `${code}\n//# sourceMappingURL=${inlineMap}`, shortCircuit: true };
}
