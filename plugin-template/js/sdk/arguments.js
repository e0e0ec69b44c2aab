// Checks and completes the arguments of the host's functions. The generated bindings do neither.

/**
 * A type of wit/.
 *
 * @typedef {{ [name: string]: Type }} Members
 * @typedef {{ kind: "string" | "bool" | "float" | "bytes" }
 *   | { kind: "integer", isSigned: boolean, bits: number }
 *   | { kind: "list" | "option", of: Type }
 *   | { kind: "tuple", of: Type[] }
 *   | { kind: "record", of: Members }
 *   | { kind: "enum", of: string[] }
 *   | { kind: "variant", of: { [tag: string]: Type | null } }} Type
 */

/** @type {Record<string, unknown>} */
const EMPTY = { bool: false, bytes: "", list: [] };

/** @type {Record<string, unknown>} */
const DEFAULTS = { "http.fetch: request.method": "GET", "http.fetchOnce: request.method": "GET" };

/**
 * @param {string} name Such as `files.read`.
 * @param {(...values: unknown[]) => unknown} hostFunction
 * @param {Members} parameters
 * @param {unknown[]} given
 */
export function callChecked(name, hostFunction, parameters, given) {
  const values = Object.entries(parameters).map(([own, type], at) => checked(given[at], type, `${name}: ${own}`));
  try {
    return inOwnRealm(hostFunction(...values));
  } catch (error) {
    // The bindings' own message is "[object Object] (see error.payload)".
    const message = Object(error).payload?.message;
    if (typeof message === "string") Object(error).message = message;
    throw error;
  }
}

/**
 * The bindings run in a realm of their own, so what they return fails every `instanceof` here.
 *
 * @param {unknown} value
 * @returns {unknown}
 */
function inOwnRealm(value) {
  if (typeof value !== "object" || value === null || Object.prototype.isPrototypeOf.call(Object.prototype, value)) {
    return value;
  }
  if (ArrayBuffer.isView(value)) return new Uint8Array(/** @type {Uint8Array} */ (value));
  if (Array.isArray(value)) return Array.from(value, inOwnRealm);
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, inOwnRealm(member)]));
}

/**
 * @param {unknown} value
 * @param {Type} type
 * @param {string} path
 * @returns {unknown}
 */
function checked(value, type, path) {
  /** @param {string} expected */
  const refuse = (expected) => {
    throw new TypeError(`${path} must be ${expected}, and is ${describe(value)}`);
  };
  switch (type.kind) {
    case "string":
      return typeof value === "string" ? value : refuse("a string");
    case "bool":
      return typeof value === "boolean" ? value : refuse("true or false");
    case "float":
      return typeof value === "number" ? value : refuse("a number");
    case "integer":
      if (typeof value !== "bigint" && !Number.isInteger(value)) return refuse("an integer");
      return type.isSigned || Number(value) >= 0 ? sized(value, type.bits) : refuse("0 or more");
    case "bytes":
      if (typeof value === "string") return new TextEncoder().encode(value);
      if (value instanceof ArrayBuffer || Array.isArray(value)) return new Uint8Array(value);
      return value instanceof Uint8Array ? value : refuse("a Uint8Array or a string");
    case "option":
      return value === undefined || value === null ? undefined : checked(value, type.of, path);
    case "enum":
      return type.of.includes(String(value)) ? value : refuse(`one of ${type.of.join(", ")}`);
    case "list": {
      // Headers are most often written as an object.
      const items = type.of.kind === "tuple" && isPlainObject(value) ? Object.entries(value) : value;
      if (!isPlainObject(items) && typeof items === "object" && Symbol.iterator in Object(items)) {
        return Array.from(Object(items), (item, at) => checked(item, type.of, `${path}[${at}]`));
      }
      return refuse("an array");
    }
    case "tuple":
      if (!Array.isArray(value)) return refuse(`an array of ${type.of.length}`);
      return type.of.map((part, at) => checked(value[at], part, `${path}[${at}]`));
    case "record":
      return typeof value === "object" && value !== null ? checkedRecord(value, type.of, path) : refuse("an object");
    case "variant": {
      const { tag, val } = Object(value);
      if (!Object.hasOwn(type.of, tag)) return refuse(`{ tag, val } with a tag of ${Object.keys(type.of).join(", ")}`);
      const data = type.of[tag];
      return data ? { tag, val: checked(val, data, `${path}.val`) } : { tag };
    }
  }
}

/**
 * A list or a boolean that is left out is empty or false.
 *
 * @param {object} record
 * @param {Members} members
 * @param {string} path
 */
function checkedRecord(record, members, path) {
  const entries = Object.entries(members).map(([name, type]) => {
    const value = Reflect.get(record, name) ?? DEFAULTS[`${path}.${name}`] ?? EMPTY[type.kind];
    return [name, checked(value, type, `${path}.${name}`)];
  });
  return Object.fromEntries(entries);
}

/**
 * @param {unknown} integer
 * @param {number} bits
 */
const sized = (integer, bits) => (bits === 64 ? BigInt(String(integer)) : Number(integer));

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
const isPlainObject = (value) => Object(value) === value && Object.getPrototypeOf(value) === Object.prototype;

/** @param {unknown} value */
function describe(value) {
  if (value === undefined) return "missing";
  if (typeof value === "string") return value.length > 40 ? "a string" : JSON.stringify(value);
  return Object(value) === value ? "an object of another kind" : String(value);
}
