// Signs in to the one connector, at `given.issuer`.

import { asOperator, follow, journey, press, see } from "./browser.js";

await journey(async function theIssuerSendsTheBrowserBack() {
  const page = await asOperator();
  await follow(page, "Connectors");
  await see(page, "Needs sign in");
  await press(page, "Sign in");
  await see(page, "Connected");
});
