// An in-memory host, and the module hook through which Node imports it as `chamberlain:component/*`.
// When the component imports another interface, add it to `interfaces`.

/** @import { Change, Key, NamedWakeup } from "chamberlain:component/spaces@1.1.0" */

/** @type {Map<string, Uint8Array>} */
export const contents = new Map();

/** @type {Map<string, Uint8Array>} By `space/name`, such as `user/calls`. */
export const stored = new Map();
/** @type {Map<string, NamedWakeup>} */
export const wakeups = new Map();

const HANDLE = "handle of the caller";

export function reset() {
  contents.clear();
  stored.clear();
  wakeups.clear();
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

export const authority = {
  getHandle: () => HANDLE,

  /** @param {string} handle */
  check(handle) {
    if (handle !== HANDLE) throw hostError("denied", "that is no handle that this family was given");
  },
};

/** @param {Key} key */
const nameOf = ({ space, name }) => `${space}/${name}`;

export const spaces = {
  /** @param {Key} key */
  get: (key) => stored.get(nameOf(key)),

  /** @param {Change[]} changes */
  commit(changes) {
    for (const { tag, val } of changes) {
      if (tag === "wake") authority.check(val.authority ?? HANDLE);
      if (tag === "check" && stored.get(nameOf(val[0]))?.join() !== val[1]?.join()) {
        throw hostError("conflict", `${val[0].name} has changed`);
      }
    }
    for (const { tag, val } of changes) {
      if (tag === "put") stored.set(nameOf(val[0]), val[1]);
      if (tag === "delete") stored.delete(nameOf(val));
      if (tag === "wake") wakeups.set(val.name, val);
      if (tag === "cancel-wakeup") wakeups.delete(val);
    }
  },
};

/** @type {Record<string, object>} */
export const interfaces = { authority, call, files, spaces };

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
