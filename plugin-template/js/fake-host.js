// An in-memory host, and the module hook through which Node imports it as `chamberlain:component/*`.
// When the component imports another interface, add it to `interfaces`.

/** @import { Step } from "chamberlain:component/storage@1.1.0" */

/** @type {Map<string, Uint8Array>} */
export const contents = new Map();

/** @type {Map<string, Uint8Array>} */
export const stored = new Map();

export function reset() {
  contents.clear();
  stored.clear();
}

/**
 * What a host function throws.
 *
 * @param {string} code
 * @param {string} message
 */
export function hostError(code, message) {
  return Object.assign(new Error("see error.payload"), { payload: { code, message } });
}

export const call = { random: () => 0n, sleep() {} };

export const files = {
  /** @param {string} path */
  read(path) {
    if (!contents.has(path)) throw hostError("not-found", `${path} does not exist`);
    return contents.get(path);
  },
};

export const storage = {
  /** @param {string} key */
  get: (key) => stored.get(key),

  /** @param {Step[]} steps */
  commit(steps) {
    for (const { val } of steps.filter((step) => step.tag === "check")) {
      const [key, expected] = val;
      if (stored.get(key)?.join() !== expected?.join()) throw hostError("conflict", `${key} has changed`);
    }
    for (const { val } of steps.filter((step) => step.tag === "put")) {
      stored.set(val.key, val.value);
    }
  },
};

/** @type {Record<string, object>} */
export const interfaces = { call, files, storage };

/** @type {import("node:module").ResolveHook} */
export function resolve(specifier, context, next) {
  const name = /^chamberlain:component\/(.+)@/.exec(specifier)?.[1];
  if (!name) return next(specifier, context);
  if (!interfaces[name]) throw new Error(`fake-host.js has no interface ${name}`);
  // Each export looks its function up when it is called, so that a test can replace it.
  const source = [
    `import { interfaces } from ${JSON.stringify(import.meta.url)};`,
    ...Object.keys(interfaces[name]).map(
      (key) => `export const ${key} = (...all) => interfaces.${name}.${key}(...all);`,
    ),
  ];
  return { url: `data:text/javascript,${encodeURIComponent(source.join("\n"))}`, shortCircuit: true };
}
