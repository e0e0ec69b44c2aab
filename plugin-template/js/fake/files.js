// The interface `files`. A folder exists while it holds a file.

import { contents, hostError } from "./state.js";

/** @import { Entry } from "chamberlain:component/files" */

/**
 * With single slashes and no dots, as the real host reads it.
 *
 * @param {string} path
 */
function normalize(path) {
  const parts = path.split("/");
  if (path.startsWith("/") || parts.includes("..")) throw hostError("denied", `${path} leaves the scope`);
  return parts.filter((part) => part !== "" && part !== ".").join("/");
}

/** @param {string} path */
function below(path) {
  const prefix = normalize(path) && `${normalize(path)}/`;
  return [...contents.keys()].filter((file) => file.startsWith(prefix)).map((file) => file.slice(prefix.length));
}

/**
 * @param {string} path
 * @returns {Entry}
 */
function stat(path) {
  const normal = normalize(path);
  const file = contents.get(normal);
  if (!file && normal && below(path).length === 0) throw hostError("not-found", `${path} does not exist`);
  return { name: normal.replace(/.*\//, ""), isDirectory: !file, size: BigInt(file?.length ?? 0), modifiedAt: 0n };
}

/** @type {typeof import("chamberlain:component/files")} */
export const files = {
  stat,
  listSkipped: () => [],

  read(path) {
    if (stat(path).isDirectory) throw hostError("invalid-input", `${path} is not a regular file`);
    return new Uint8Array(contents.get(normalize(path)) ?? []);
  },

  listDirectory(path) {
    if (!stat(path).isDirectory) throw hostError("invalid-input", `${path} is not a folder`);
    const names = new Set(below(path).map((rest) => rest.split("/")[0]));
    return [...names].sort().map((name) => stat(`./${path}/${name}`));
  },

  write(path, data, existing) {
    if (existing === "keep" && contents.has(normalize(path))) throw hostError("conflict", `${path} exists`);
    contents.set(normalize(path), Buffer.from(data));
  },

  delete(path) {
    if (stat(path).isDirectory) throw hostError("conflict", `${path} is not empty`);
    contents.delete(normalize(path));
  },

  rename(path, newPath, existing) {
    files.write(newPath, files.read(path), existing);
    if (normalize(path) !== normalize(newPath)) files.delete(path);
  },
};
