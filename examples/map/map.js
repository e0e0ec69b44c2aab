// Offers one client action with a prompt, carries it out when the agent asks, and replies.

/** @type {Record<string, string>} */
const VIEWS = { harbour: "180 40 120 48", station: "20 26 120 48" };

const clientActions = [
  {
    name: "show",
    description: "Zoom the user's map to a place",
    parameters: { type: "object", properties: { place: { enum: Object.keys(VIEWS) } }, required: ["place"] },
  },
];

/** @param {string} id */
const element = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @param {{place: string}} input The server has checked it against the parameters above. */
function show({ place }) {
  element("map").setAttribute("viewBox", VIEWS[place]);
  element("shown").value = place;
  return { shown: place };
}

/** @param {string} action @param {object} input @param {string} accept */
async function call(action, input, accept = "application/json") {
  const response = await fetch(new URL("/api/openchamber/control", element("server").value), {
    method: "POST",
    headers: { authorization: `Bearer ${element("token").value.trim()}`, accept },
    body: JSON.stringify({ action, input: { ...input, projectId: element("project").value || undefined } }),
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

/** `EventSource` can send no token, so the stream is read by hand. @param {Response} response */
async function* eventsOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader?.read(); read?.value; read = await reader?.read()) {
    const blocks = (rest + read.value).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const block of blocks) {
      const name = block.match(/^event: (.*)/m)?.[1];
      const data = block.match(/^data: ([^\n]*)/m)?.[1];
      if (name && data) yield { name, data: JSON.parse(data) };
    }
  }
}

async function ask() {
  const turn = { prompt: element("prompt").value, clientActions, wait: true };
  for await (const { name, data } of eventsOf(await call("session.create", turn, "text/event-stream"))) {
    if (name === "text") element("answer").append(data.delta);
    if (name === "error") throw new Error(data.error);
    if (name === "client-action") {
      await call("session.reply", { sessionId: data.sessionId, requestId: data.id, result: show(data.input) });
    }
  }
}

element("ask").addEventListener("submit", (event) => {
  event.preventDefault();
  element("answer").textContent = "";
  ask().catch((error) => element("answer").append(String(error)));
});
