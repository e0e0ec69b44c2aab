// Installs the component at `given.address`.

import { asOperator, fill, given, journey, press, see } from "./browser.js";

await journey(async function itIsReviewedAndKeepsItsOrigin() {
  const page = await asOperator();
  await page.goto("/admin/install");
  await fill(page, { "Or from a registry": given.address });
  await press(page, "Review");
  await press(page, "Install with this access");
  await see(page.locator(".facts"), given.address);
});
