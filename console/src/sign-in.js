// The three ways in: a one-time link, the issuer, and a token. The page keeps no token of any of them.

import { myName, signOut } from "./lib/account.js";
import { CSRF_KEY, Failure, request } from "./lib/api.js";
import { html } from "./lib/html.js";
import { useLoad } from "./lib/load.js";
import { Button } from "./ui/buttons.js";
import { openDialog } from "./ui/dialogs.js";
import { Form } from "./ui/form.js";
import { Problem } from "./ui/problem.js";

const ROUTE = "/api/console/sign-in";
const PENDING_KEY = "chamberlain/pending";
const RETURN_PATH = "/signed-in";

/** @param {{csrf: string}} signedIn */
const keep = ({ csrf }) => localStorage.setItem(CSRF_KEY, csrf);

/** Uses up what the address has brought, and takes that out of the history. */
export async function finishSignIn() {
  const link = new URLSearchParams(location.hash.slice(1)).get("link");
  if (link) {
    history.replaceState(null, "", location.pathname);
    keep(await request("POST", `${ROUTE}/link`, { link }));
  }
  if (location.pathname !== RETURN_PATH) return;

  const answer = Object.fromEntries(new URLSearchParams(location.search));
  const { ticket = "", from = "/" } = JSON.parse(sessionStorage.getItem(PENDING_KEY) ?? "{}");
  sessionStorage.removeItem(PENDING_KEY);
  history.replaceState(null, "", from);
  if (answer.error) throw new Error(`the issuer has refused: ${answer.error}`);
  keep(await request("PUT", `${ROUTE}/issuer`, { ticket, code: answer.code ?? "", state: answer.state ?? "" }));
}

/** Anyone can make a link and send it on, and would then read what is written here. @param {string} before */
export function tellOfSwitch(before) {
  openDialog(
    `This link has signed you in as ${myName()}`,
    (close) => html`
      <p>You were signed in as ${before}. If someone sent you the link, sign out: they would see what you do here.</p>
      <div class="row end">
        <${Button} label="Sign out" run=${signOut} /><button onClick=${() => close()}>Stay signed in</button>
      </div>`,
  );
}

async function goToIssuer() {
  const { url, ticket } = await request("POST", `${ROUTE}/issuer`);
  sessionStorage.setItem(PENDING_KEY, JSON.stringify({ ticket, from: location.href }));
  location.assign(url);
}

/** @param {string} message The server tells a stranger no more than "Unauthorized". */
const explained = (message) =>
  message === "Unauthorized" ? "the token is unknown; it may have been revoked or rotated" : message;

/** @param {{reason?: string, onSignedIn: () => Promise<void>}} props */
export function SignIn({ reason, onSignedIn }) {
  const metadata = useLoad(() => request("GET", "/.well-known/oauth-protected-resource"), []);
  const hasIssuer = metadata.value?.chamberlain_login !== undefined;

  /** @param {{token: string}} values */
  async function withToken({ token = "" }) {
    if (!/^[!-~]+$/.test(token.trim())) throw new Error("a token is one word; paste it again");
    const signedIn = request("POST", ROUTE, undefined, { authorization: `Bearer ${token.trim()}` });
    keep(await signedIn.catch((failure) => Promise.reject(new Error(explained(failure.message)))));
    await onSignedIn();
  }

  document.title = "Sign in · Chamberlain";
  return html`
    <main class="sign-in">
      <span class="logo" />
      <h1>Sign in to Chamberlain</h1>
      ${reason && html`<${Problem} failure=${Failure.of(explained(reason))} />`}
      ${hasIssuer && html`<${Button} label="Sign in with your organisation" look="primary" run=${goToIssuer} />`}
      <${Form} fields=${[{ name: "token", secret: true, required: true }]} verb="Sign in" submit=${withToken} />
      <p class="muted">The operator hands out tokens. On the server, <code>chamberlain console</code> signs you in.</p>
    </main>`;
}
