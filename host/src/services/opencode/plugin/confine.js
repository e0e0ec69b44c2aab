// The plugin's part in the confined shell. Without `shellSandbox` it does nothing.

import { lstatSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";

import { shared } from "./callback.js";

export const FILE_TOOLS = ["read", "write", "edit", "multiedit", "patch", "apply_patch", "list", "glob", "grep", "lsp"];
const MAX_LINKS = 40;
const PATCH_HEADER = /^\s*\*\*\* (?:\w+ File|Move to):(.+)/s;

/** @returns {{ secret: string[], shared: string[], projects: string[], read: string[], write: string[], scratch: string }} */
function readPolicy() {
  return JSON.parse(readFileSync(new URL("../shell.json", import.meta.url), "utf8"));
}

/**
 * OpenCode 1 imports a project's plugins even with its project configuration off. So its runtime is
 * told to load no module from a place where a confined shell writes.
 * @param {string} directory
 */
export function refuseProjectModules(directory) {
  if (!shared.confined) return;
  const policy = readPolicy();
  const worktrees = policy.shared.filter((place) => basename(place) === "worktree");
  // No shell runs in a directory that holds a secret place, and the operator's plugins are in one.
  const writable = [directory, policy.scratch, ...worktrees, ...policy.projects, ...policy.write]
    .filter((folder) => !policy.secret.some((place) => within(place, folder)))
    .map((folder) => folder.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const filter = new RegExp(`^(${writable.join("|")})/`);
  const refuse = () => {
    throw new Error("Chamberlain's shellSandbox setting keeps OpenCode from running a project's code");
  };
  Bun.plugin({ name: "chamberlain", setup: (loader) => loader.onLoad({ filter }, refuse) });
}

/**
 * The shell is told its session's directory here, because a command may choose where it starts.
 * @param {string} directory @returns {Record<string, string>}
 */
export function shellEnvironment(directory) {
  return shared.confined || shared.isUsers ? { CHAMBERLAIN_SHELL_DIRECTORY: directory } : {};
}

/**
 * Throws if one of OpenCode's own file tools is aimed at a secret place or another project. This comes
 * on top of the operator's permission rules, and unlike them it sees through a link that the shell has made.
 * @param {string} tool @param {Record<string, unknown>} input @param {string} directory
 */
export function checkFileTool(tool, input, directory) {
  if (!shared.confined || !FILE_TOOLS.includes(tool)) return;
  const policy = readPolicy();
  for (const { named, absolute, targets } of placesIn(input, directory)) {
    for (const path of targets) {
      const touchesSecret = [...policy.secret, "/proc"].some((place) => touches(path, place));
      const isOpen = [directory, ...policy.read, ...policy.write].some((place) => within(path, place));
      const isForeign = policy.projects.some((project) => touches(path, project) && !within(directory, project));
      // OpenCode would take it for a file of the project, and not ask about an outside one.
      const looksInside = within(resolve(absolute), directory);
      const isSecret = touchesSecret && !policy.shared.some((place) => within(path, place));
      if (isSecret || (!isOpen && (isForeign || looksInside))) {
        throw new Error(`${named} is closed to agents by Chamberlain's shellSandbox setting`);
      }
    }
  }
}

/**
 * Each path that a file tool's input names, with where it may really lead.
 * @param {Record<string, unknown>} input @param {string} directory
 * @returns {{ named: string, absolute: string, targets: string[] }[]}
 */
export function placesIn(input, directory) {
  return pathsIn(input).map((named) => {
    const expanded = named.replace(/^~(?=\/|$)/, homedir());
    const absolute = isAbsolute(expanded) ? expanded : `${directory}/${expanded}`;
    // Tools differ in whether they resolve `..` before or after links.
    return { named, absolute, targets: [realPath(absolute), realPath(resolve(absolute))] };
  });
}

/** @param {Record<string, unknown>} input @returns {string[]} */
function pathsIn(input) {
  // As in OpenCode, only a line feed ends a line. Other line breaks are trimmed, or part of the path.
  const lines = String(input?.patchText ?? "").split("\n");
  const patched = lines.map((line) => PATCH_HEADER.exec(line)?.[1]?.trim());
  const named = [input?.filePath, input?.path, ...patched];
  const paths = named.filter((path) => typeof path === "string");
  return paths.length > 0 ? paths : ["."];
}

/** @param {string} path @param {string} folder @returns {boolean} */
export function within(path, folder) {
  return path === folder || path.startsWith(folder === "/" ? folder : `${folder}/`);
}

/** A search of a folder above a place reads it too. @param {string} path @param {string} place */
function touches(path, place) {
  return within(path, place) || within(place, path);
}

/**
 * Where the path leads, also if its end does not exist yet.
 * @param {string} path @param {number} links @returns {string}
 */
function realPath(path, links = 0) {
  try {
    return realpathSync.native(path);
  } catch {
    if (links > MAX_LINKS) throw new Error("too many symbolic links");
    const parent = realPath(dirname(path), links);
    const own = join(parent, basename(path));
    const dangling = lstatSync(own, { throwIfNoEntry: false })?.isSymbolicLink();
    return dangling ? realPath(resolve(parent, readlinkSync(own)), links + 1) : own;
  }
}
