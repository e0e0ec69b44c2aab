// Shows the console to whoever is signed in, and the sign-in to everyone else.

import { loadMe, me, myName, RETURN_PATH } from "./lib/account.js";
import { CSRF_KEY, happenings } from "./lib/api.js";
import { html, render } from "./lib/html.js";
import { followLink } from "./lib/router.js";
import { fetchPage, Shell } from "./shell.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
let isSignedIn = false;

/** Whoever is signed in does not wait for it. */
const signIn = () => import("./sign-in.js");

/** @param {string} [reason] */
async function showSignIn(reason) {
  isSignedIn = false;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const { SignIn } = await signIn();
  render(html`<${SignIn} key=${reason} reason=${reason} onSignedIn=${enter} />`, app);
}

async function enter() {
  // The shell tries again for a page that fails here, and says so.
  await Promise.all([loadMe(), fetchPage(location.pathname).catch(() => {})]);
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
    const isSigningIn = location.hash.startsWith("#link=") || location.pathname === RETURN_PATH;
    if (isSigningIn) await (await signIn()).finishSignIn();
    if (!localStorage.getItem(CSRF_KEY)) return showSignIn();
    await enter();
    if (replaced && replaced.actor !== me.actor) (await signIn()).tellOfSwitch(replaced.name);
  } catch (error) {
    showSignIn(/** @type {Error} */ (error).message);
  }
}

document.addEventListener("click", followLink);
happenings.addEventListener("signed-out", (event) => {
  // After an upgrade, the server no longer has this page's files.
  if (isSignedIn) showSignIn(/** @type {CustomEvent<string>} */ (event).detail).catch(() => location.reload());
});
// Another tab has signed out, or has signed in as someone else.
addEventListener("storage", (event) => event.key === CSRF_KEY && location.reload());
// A link that is pasted over an open console changes only the fragment.
addEventListener("hashchange", () => location.hash.startsWith("#link=") && location.reload());
start();
