// Who is signed in, and what this browser keeps for them.

import { CSRF_KEY, request } from "./api.js";

const PREFIX = "chamberlain/";
const PERSONAL = { id: "personal", label: "Personal" };

/** @type {Me} */
export const me = { user: null, projects: [], operator: false, actor: "" };

export async function loadMe() {
  return Object.assign(me, await request("GET", "/api/me"));
}

/** An operator whom the issuer names has a name too, and is no user. */
export const isUser = () => me.user !== null && !me.operator;

export const myName = () => me.user?.name ?? (me.operator ? "Operator" : me.actor);

/** Where they can work. @returns {Project[]} */
export const scopes = () => (isUser() ? [...me.projects, PERSONAL] : me.projects);

/** @param {string} name */
const keyOf = (name) => `${PREFIX}${me.user?.id ?? me.actor}/${name}`;

/** @param {string} name @returns {Json} */
export function recall(name) {
  return JSON.parse(localStorage.getItem(keyOf(name)) ?? "null") ?? undefined;
}

/** It outlasts a reload, and a sign-in that has expired. @param {string} name @param {Json} value */
export function remember(name, value) {
  if (value === undefined) localStorage.removeItem(keyOf(name));
  else localStorage.setItem(keyOf(name), JSON.stringify(value));
}

/** The next person at this browser finds no draft. */
export async function signOut() {
  await request("POST", "/api/console/sign-out");
  for (const key of Object.keys(localStorage)) {
    if (key === CSRF_KEY || key.startsWith(keyOf(""))) localStorage.removeItem(key);
  }
  location.assign("/");
}

/** `crypto.randomUUID` is missing on plain http. */
export function randomKey() {
  return [...crypto.getRandomValues(new Uint32Array(4))].join("-");
}
