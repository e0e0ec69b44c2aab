// `node:fs` in a component: whole files below the scope's root, through `files` and with its grants.

import * as files from "chamberlain:component/files";

/** @typedef {BufferEncoding | { encoding?: BufferEncoding | null, flag?: string } | null} Options */

/** @type {Record<string, string>} */
const CODES = { "not-found": "ENOENT", denied: "EACCES", conflict: "EEXIST", "too-large": "EFBIG" };

/**
 * Runs `work` on the path as `files` takes it, and gives its failure the `code` that Node would.
 *
 * @template Result
 * @param {string} path
 * @param {(path: string) => Result} work
 */
function at(path, work) {
  try {
    return work(relative(path));
  } catch (error) {
    const { payload } = Object(error);
    throw payload ? Object.assign(Object(error), { code: CODES[payload.code] ?? "EIO", path }) : error;
  }
}

/** @param {string} path The root is `/`, and also the working directory. */
const relative = (path) => path.replace(/^\/+/, "") || ".";

/** @param {Options} [options] */
const expand = (options) => (typeof options === "string" ? { encoding: options } : (options ?? {}));

/** @param {files.Entry} entry */
const kindOf = ({ isDirectory }) => ({
  isDirectory: () => isDirectory,
  isFile: () => !isDirectory,
  isSymbolicLink: () => false,
});

/**
 * @param {string} path
 * @param {Options} [options]
 */
export function readFileSync(path, options) {
  const contents = Buffer.from(at(path, files.read));
  const { encoding } = expand(options);
  return encoding ? contents.toString(encoding) : contents;
}

/**
 * @param {string} path
 * @param {string | Uint8Array} data
 * @param {Options} [options]
 */
export function writeFileSync(path, data, options) {
  const { encoding, flag = "w" } = expand(options);
  const added = typeof data === "string" ? Buffer.from(data, encoding ?? "utf8") : data;
  const contents = flag.includes("a") && existsSync(path) ? Buffer.concat([at(path, files.read), added]) : added;
  at(path, (path) => files.write(path, contents, flag.includes("x") ? "keep" : "replace"));
}

/** @type {typeof writeFileSync} */
export const appendFileSync = (path, data, options) => writeFileSync(path, data, { flag: "a", ...expand(options) });

/** @param {string} path */
export function statSync(path) {
  const entry = at(path, files.stat);
  const mtimeMs = Number(entry.modifiedAt);
  return { ...kindOf(entry), size: Number(entry.size), mtimeMs, mtime: new Date(mtimeMs) };
}

/** @param {string} path */
export function existsSync(path) {
  try {
    return Boolean(statSync(path));
  } catch {
    return false;
  }
}

/**
 * @param {string} path
 * @param {{ withFileTypes?: boolean, recursive?: boolean }} [options]
 */
export function readdirSync(path, options) {
  if (options?.recursive) throw new TypeError("readdir has no option recursive in a component");
  const entries = at(path, files.listDirectory);
  return entries.map((entry) => (options?.withFileTypes ? { name: entry.name, ...kindOf(entry) } : entry.name));
}

/** Does nothing, since a write makes the folders above its file. */
export function mkdirSync() {}

/** @param {string} path */
export const unlinkSync = (path) => at(path, files.delete);

/**
 * @param {string} path
 * @param {string} newPath
 */
export const renameSync = (path, newPath) => at(path, (path) => files.rename(path, relative(newPath), "replace"));

/**
 * @template {unknown[]} Values
 * @template Result
 * @param {(...values: Values) => Result} work
 * @returns {(...values: Values) => Promise<Result>}
 */
function promised(work) {
  return async (...values) => work(...values);
}

export const promises = {
  appendFile: promised(appendFileSync),
  mkdir: promised(mkdirSync),
  readFile: promised(readFileSync),
  readdir: promised(readdirSync),
  rename: promised(renameSync),
  stat: promised(statSync),
  unlink: promised(unlinkSync),
  writeFile: promised(writeFileSync),
};

export default {
  appendFileSync,
  existsSync,
  mkdirSync,
  promises,
  readFileSync,
  readdirSync,
  renameSync,
  statSync,
  unlinkSync,
  writeFileSync,
};
