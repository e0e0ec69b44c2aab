// What an import that needs the host loads, in the component and in tests alike.

import { interfaces } from "./wit.js";

/** Node's modules that the SDK provides. */
export const OWN_MODULES = new Map([
  ["fs", "sdk/fs.js"],
  ["fs/promises", "sdk/fs-promises.js"],
]);

/**
 * The interface that a specifier names. Its version does not count, since a later one only adds to it.
 *
 * @param {string} specifier
 */
export function interfaceOf(specifier) {
  const name = /^chamberlain:component\/([^@]+)/.exec(specifier)?.[1];
  if (name !== undefined && !Object.hasOwn(interfaces, name)) {
    throw new Error(`The host has no interface ${name}. It has ${Object.keys(interfaces).sort().join(", ")}.`);
  }
  return name;
}

/**
 * The source of a module that checks the arguments of each function, and passes them on to `host`.
 *
 * @param {string} name
 * @param {string} importHost Code that declares `host`.
 * @param {string} argumentsModule How to import sdk/arguments.js.
 */
export function hostModule(name, importHost, argumentsModule) {
  const functions = Object.entries(interfaces[name]).map(
    ([own, parameters]) => `
      function $${own}(...given) {
        return callChecked("${name}.${own}", host.${own}, ${JSON.stringify(parameters)}, given);
      }
      export { $${own} as ${own} };`,
  );
  return [importHost, `import { callChecked } from ${JSON.stringify(argumentsModule)};`, ...functions].join("\n");
}
