// The interface `http`, and the global `fetch`. Nothing reaches a network.

import { hostError, state } from "./state.js";

/** @import { Request as HostRequest } from "chamberlain:component/http" */

const HOST_HEADERS = /^(accept-encoding|connection|content-length|host|range|te|transfer-encoding|upgrade)$/i;

/**
 * Sets what requests with this method and URL get.
 *
 * @param {string} url
 * @param {Uint8Array | string} [body]
 * @param {{ method?: string, status?: number, headers?: Record<string, string> }} [options]
 */
export function respond(url, body = "", { method = "GET", status = 200, headers = {} } = {}) {
  const response = { status, headers: Object.entries(headers), body: new Uint8Array(Buffer.from(body)) };
  state.responses.set(`${method} ${new URL(url)}`, response);
}

/** @param {HostRequest} request */
function send(request) {
  const refused = request.headers.find(([name]) => HOST_HEADERS.test(name));
  if (refused) throw hostError("invalid-input", `the header ${refused[0]} cannot be set`);
  state.requests.push(request);
  const key = `${request.method} ${new URL(request.url)}`;
  const response = state.responses.get(key);
  if (!response) throw new Error(`the fake host has no response to ${key}; use host.respond`);
  return response;
}

/** @type {typeof import("chamberlain:component/http")} */
export const http = {
  // sdk/arguments.js has completed the request.
  fetch: (request) => send(/** @type {HostRequest} */ (request)),
  fetchOnce: (request) => send(/** @type {HostRequest} */ (request)),
  placeholder: (secret) => `placeholder-of-${secret}`,
  checkUrl: (url) => new URL(url).origin,
};

/**
 * @param {RequestInfo | URL} input
 * @param {RequestInit} [options]
 */
export async function fetchFromHost(input, options) {
  const request = new Request(input, options);
  const { status, headers, body } = send({
    method: request.method,
    url: request.url,
    headers: [...request.headers].filter(([name]) => !HOST_HEADERS.test(name)),
    body: new Uint8Array(await request.arrayBuffer()),
    secrets: [],
  });
  return new Response(body.length > 0 ? new Uint8Array(body) : null, { status, headers });
}
