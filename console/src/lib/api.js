// Requests to the server. Each carries the sign-in, and each that does not succeed throws a `Failure`.

export const CSRF_KEY = "chamberlain/csrf";
export const CONTROL = "/api/openchamber/control";

/** `signed-out` has the reason as its detail. After `changed`, what is on the page may be out of date. */
export const happenings = new EventTarget();

export class Failure extends Error {
  /** @param {Record<string, Json>} body The server's `{error, code, …}` */
  constructor(body) {
    super(body.error);
    /** @type {string} */
    this.code = body.code;
    this.details = body;
  }

  /** @param {unknown} error */
  static of(error) {
    if (error instanceof Failure) return error;
    return new Failure({ code: "failed", error: error instanceof Error ? error.message : String(error) });
  }
}

const offline = () => new Failure({ code: "offline", error: "the server cannot be reached; check that it runs" });

/** @param {string} path @param {RequestInit & {headers?: Record<string, string>}} options */
export async function send(path, options) {
  const headers = { "x-chamberlain-csrf": localStorage.getItem(CSRF_KEY) ?? "", ...options.headers };
  const response = await fetch(path, { ...options, headers }).catch(() => Promise.reject(offline()));
  if (response.ok) return response;

  // A proxy in front has pages of its own for errors.
  const body = await response.json().catch(() => offline().details);
  if (response.status === 401) happenings.dispatchEvent(new CustomEvent("signed-out", { detail: body.error }));
  throw new Failure(body);
}

/**
 * @param {string} method @param {string} path @param {object} [body] @param {Record<string, string>} [headers]
 * @returns {Promise<Json>}
 */
export async function request(method, path, body, headers) {
  const response = await send(path, { method, headers, body: body && JSON.stringify(body) });
  return response.json().catch(() => Promise.reject(offline()));
}

/** @param {string} action @param {object} [input] @param {string} [user] In whose place the operator calls */
export function call(action, input = {}, user = undefined) {
  return request("POST", CONTROL, { action, input }, user ? { "x-chamberlain-user": user } : {});
}

/** Leaves out what is empty. @param {Record<string, Json>} members */
export function queryOf(members) {
  const given = Object.entries(members).filter(([, value]) => value !== undefined && value !== "");
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}

/** A template whose values cannot leave their segment. @param {TemplateStringsArray} parts @param {string[]} values */
export function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** @param {"GET" | "POST" | "PUT" | "DELETE"} method @param {string} route @param {Record<string, Json>} [members] */
export function admin(method, route, members = {}) {
  if (method === "POST" || method === "PUT") return request(method, `/api/admin/${route}`, members);
  return request(method, `/api/admin/${route}${queryOf(members)}`);
}

export function announceChange() {
  happenings.dispatchEvent(new Event("changed"));
}
