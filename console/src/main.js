// Shows the console to whoever is signed in, and the sign-in to everyone else.

import { loadMe, me, myName } from "./lib/account.js";
import { CSRF_KEY, happenings } from "./lib/api.js";
import { html, render } from "./lib/html.js";
import { followLink } from "./lib/router.js";
import { preparePage, Shell } from "./shell.js";
import { finishSignIn, SignIn, tellOfSwitch } from "./sign-in.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
let isSignedIn = false;

/** @param {string} [reason] */
function showSignIn(reason) {
  isSignedIn = false;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  render(html`<${SignIn} key=${reason} reason=${reason} onSignedIn=${enter} />`, app);
}

async function enter() {
  await Promise.all([loadMe(), preparePage(location.pathname)]);
  isSignedIn = true;
  render(html`<${Shell} />`, app);
}

/** Who a link that is in the address would take the place of. */
async function replacedByLink() {
  if (!location.hash.startsWith("#link=") || !localStorage.getItem(CSRF_KEY)) return undefined;
  return loadMe().then(
    () => ({ actor: me.actor, name: myName() }),
    () => undefined,
  );
}

async function start() {
  try {
    const replaced = await replacedByLink();
    await finishSignIn();
    if (!localStorage.getItem(CSRF_KEY)) return showSignIn();
    await enter();
    if (replaced && replaced.actor !== me.actor) tellOfSwitch(replaced.name);
  } catch (error) {
    showSignIn(/** @type {Error} */ (error).message);
  }
}

document.addEventListener("click", followLink);
happenings.addEventListener("signed-out", (event) => {
  if (isSignedIn) showSignIn(/** @type {CustomEvent<string>} */ (event).detail);
});
// Another tab has signed out, or has signed in as someone else.
addEventListener("storage", (event) => event.key === CSRF_KEY && location.reload());
// A link that is pasted over an open console changes only the fragment.
addEventListener("hashchange", () => location.hash.startsWith("#link=") && location.reload());
start();
