// The operator sees the hosts, drains one, and gives up one that is lost.

import { answer, asOperator, assertUsable, follow, given, gone, journey, press, row, see } from "./browser.js";

const page = await asOperator();

await journey(
  async function aListSaysWhoseSessionsItLacks() {
    await follow(page, "Sessions");
    await see(page, `hosts that are down: ${given.lost}`);
  },

  async function aHostIsDrainedAndALostOneRemoved() {
    await follow(page, "Health");
    await press(row(page, given.own), "Drain");
    await press(row(page, given.own), "Resume");
    await assertUsable(page);
    await press(row(page, given.lost), "Remove");
    await answer(page, "Remove");
    await gone(page.locator("table").last(), given.lost);
  },
);
