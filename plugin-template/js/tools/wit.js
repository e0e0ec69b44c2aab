// Reads the host's functions from wit/, so that neither the build nor the fake host keeps a list of them.

import { readdirSync, readFileSync } from "node:fs";

/** @import { Members, Type } from "../sdk/arguments.js" */

const FOLDER = new URL("../wit/", import.meta.url);

const source = readdirSync(FOLDER)
  .filter((name) => name.endsWith(".wit"))
  .map((name) => readFileSync(new URL(name, FOLDER), "utf8"))
  .join("\n")
  .replace(/\/\/.*|@since\(.*?\)|%/g, "");

const bodies = new Map([...source.matchAll(/^interface (\S+) \{(.*?)^\}/gms)].map(([, name, body]) => [name, body]));

export const VERSION = /package \S+@(\S+);/.exec(source)?.[1];

/** @param {string} name */
const camelCase = (name) => name.replace(/-(.)/g, (_, letter) => letter.toUpperCase());

/**
 * Splits at the commas that no bracket encloses.
 *
 * @param {string} text
 */
function split(text) {
  const parts = [""];
  let depth = 0;
  for (const character of text) {
    if ("<(".includes(character)) depth += 1;
    if (">)".includes(character)) depth -= 1;
    if (character === "," && depth === 0) parts.push("");
    else parts[parts.length - 1] += character;
  }
  return parts.map((part) => part.trim()).filter(Boolean);
}

/**
 * @param {string} owner The interface in which the text stands.
 * @param {string} text Such as `path: string, limit: u32`.
 * @returns {Members}
 */
function members(owner, text) {
  const pairs = split(text).map((member) => member.split(":").map((part) => part.trim()));
  return Object.fromEntries(pairs.map(([name, type]) => [camelCase(name), typeOf(owner, type)]));
}

/**
 * @param {string} owner
 * @param {string} text
 * @returns {Type}
 */
function typeOf(owner, text) {
  if (text === "list<u8>") return { kind: "bytes" };
  if (text === "string" || text === "bool") return { kind: text };
  if (/^[su]\d+$/.test(text)) return { kind: "integer", isSigned: text.startsWith("s"), bits: Number(text.slice(1)) };
  if (/^f\d+$/.test(text)) return { kind: "float" };

  const [, wrapper, inner] = /^(\w+)<(.*)>$/s.exec(text) ?? [];
  if (wrapper === "list" || wrapper === "option") return { kind: wrapper, of: typeOf(owner, inner) };
  if (wrapper === "tuple") return { kind: wrapper, of: split(inner).map((part) => typeOf(owner, part)) };
  return namedType(owner, text);
}

/**
 * @param {string} owner
 * @param {string} name
 * @returns {Type}
 */
function namedType(owner, name) {
  const body = bodies.get(owner) ?? "";
  const alias = new RegExp(`type ${name} = (.*);`).exec(body);
  if (alias) return typeOf(owner, alias[1]);

  const used = [...body.matchAll(/use (\S+)\.\{(.*?)\}/g)].find(([, , names]) => split(names).includes(name));
  if (used) return namedType(used[1], name);

  const [, kind, inner] = new RegExp(`(record|variant|enum|flags) ${name} \\{(.*?)\\}`, "s").exec(body) ?? [];
  if (kind === "record") return { kind, of: members(owner, inner) };
  if (kind === "flags") return { kind: "record", of: members(owner, split(inner).join(": bool,").concat(": bool")) };
  if (kind === "enum") return { kind, of: split(inner) };
  if (kind !== "variant") throw new Error(`wit/ has no type ${name} in ${owner}`);

  const cases = split(inner).map((text) => text.replace(/\)$/, "").split("("));
  return { kind, of: Object.fromEntries(cases.map(([tag, data]) => [tag, data ? typeOf(owner, data) : null])) };
}

/** @param {string} name */
function functionsOf(name) {
  const found = [...(bodies.get(name) ?? "").matchAll(/(\S+): func\((.*?)\)/gs)];
  return Object.fromEntries(found.map(([, own, parameters]) => [camelCase(own), members(name, parameters)]));
}

/** The parameters of each function of each interface. */
export const interfaces = Object.fromEntries([...bodies.keys()].map((name) => [name, functionsOf(name)]));
