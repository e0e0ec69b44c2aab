// Runs `oidc-provider` on loopback and prints its URL. Below /control/, a test stands in for the people.
import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import Provider from "oidc-provider";

const audience = process.argv[2];
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const claimsBySubject = new Map();
const requests = [];
let isDown = false;
let browserSubject = "operator";
let key;
let provider;

const withoutRedirects = { response_types: [], redirect_uris: [] };
const clients = [
  {
    client_id: "cli",
    application_type: "native",
    token_endpoint_auth_method: "none",
    redirect_uris: ["http://127.0.0.1/signed-in"],
    grant_types: ["urn:ietf:params:oauth:grant-type:device_code", "authorization_code", "refresh_token"],
  },
  { ...withoutRedirects, client_id: "server", client_secret: "issuer-secret", grant_types: [] },
  { ...withoutRedirects, client_id: "machine", client_secret: "machine-secret", grant_types: ["client_credentials"] },
  {
    client_id: "connector",
    application_type: "native",
    token_endpoint_auth_method: "none",
    redirect_uris: ["http://127.0.0.1/callback", "http://127.0.0.1/admin/connectors"],
    grant_types: ["authorization_code", "refresh_token"],
  },
];

function rotate() {
  key = { kid: randomUUID(), ...generateKeyPairSync("rsa", { modulusLength: 2048 }) };
  provider = new Provider(issuer, {
    clients,
    jwks: { keys: [{ ...key.privateKey.export({ format: "jwk" }), kid: key.kid }] },
    scopes: ["openid", "profile", "offline_access"],
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
    extraTokenClaims: (_, token) => claimsBySubject.get(token.accountId),
    issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
    features: {
      clientCredentials: { enabled: true },
      devInteractions: { enabled: false },
      deviceFlow: { enabled: true },
      introspection: { enabled: true, allowedPolicy: () => true },
      resourceIndicators: {
        enabled: true,
        // A connector's token is for its resource only if every grant has named that.
        useGrantedResource: (context) => context.oidc.client.clientId === "cli",
        getResourceServerInfo: (_, resource, client) =>
          client.clientId === "cli"
            ? // So short that the CLI renews it at once.
              { scope: "", audience, accessTokenFormat: "jwt", accessTokenTTL: 25 }
            : { scope: "records", audience: resource, accessTokenFormat: "jwt" },
      },
    },
  });
}

function grantFor(subject) {
  const grant = new provider.Grant({ accountId: subject, clientId: "cli" });
  grant.addOIDCScope("openid profile offline_access");
  return grant.save();
}

const encoded = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

const controls = {
  rotate,
  requests: () => requests,
  down(down) {
    isDown = down;
  },
  // Who signs in when a browser comes.
  sitAtBrowser({ subject, claims }) {
    browserSubject = subject;
    claimsBySubject.set(subject, claims);
  },
  async issue({ format, subject, claims, audience: named = audience }) {
    claimsBySubject.set(subject, claims);
    const token = new provider.AccessToken({
      accountId: subject,
      client: await provider.Client.find("cli"),
      grantId: await grantFor(subject),
    });
    token.resourceServer = new provider.ResourceServer(named, {
      scope: "",
      audience: named,
      accessTokenFormat: format,
    });
    return token.save();
  },
  // A token that the provider would never issue, signed with its key.
  sign({ header, claims }) {
    const text = `${encoded({ alg: "RS256", kid: key.kid, ...header })}.${encoded(claims)}`;
    return `${text}.${sign("sha256", Buffer.from(text), key.privateKey).toString("base64url")}`;
  },
  // Follows the redirects of a sign-in, as a browser would, and returns the address that they end at.
  async browse(start) {
    const cookies = [];
    let url = new URL(start);
    while (url.origin === issuer) {
      const response = await fetch(url, { redirect: "manual", headers: { cookie: cookies.join("; ") } });
      cookies.unshift(...response.headers.getSetCookie().map((cookie) => cookie.split(";")[0]));
      if (!response.headers.has("location")) throw new Error(await response.text());
      url = new URL(response.headers.get("location"), url);
    }
    return url;
  },
  async confirm({ code, subject, claims }) {
    claimsBySubject.set(subject, claims);
    const pending = await provider.DeviceCode.findByUserCode(code.replaceAll("-", ""));
    const grantId = await grantFor(subject);
    await Object.assign(pending, {
      accountId: subject,
      grantId,
      scope: pending.params.scope,
      resource: audience,
    }).save();
  },
};

async function consent(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: browserSubject, clientId: params.client_id });
  grant.addOIDCScope("openid profile offline_access");
  grant.addResourceScope(params.resource, "records");
  const result = { login: { accountId: browserSubject }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

rotate();
server.on("request", async (request, response) => {
  const [, folder, name] = request.url.split("/");
  if (folder === "control") {
    try {
      response.end(JSON.stringify((await controls[name](await json(request))) ?? null));
    } catch (error) {
      response.writeHead(500).end(error.stack);
    }
    return;
  }
  requests.push(request.url);
  if (isDown) request.socket.destroy();
  else if (folder === "interaction") await consent(request, response);
  else provider.callback()(request, response);
});
process.stdin.on("end", () => process.exit()).resume();
console.log(issuer);
