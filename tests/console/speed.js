// For `make bench`: opens `given.address` with an empty cache, until it has `given.shows`, and prints the figures.

import { given, journey, withToken } from "./browser.js";

const ROUNDS = 7;

/** It runs in the page, and notes the first frame that shows the text. */
function watchFor(text) {
  window.shownAt = new Promise((resolve) => {
    const look = () => document.querySelector("main")?.textContent.includes(text) && requestAnimationFrame(stop);
    const stop = () => resolve(performance.now());
    new MutationObserver(look).observe(document, { childList: true, subtree: true });
  });
}

function bytesSoFar() {
  const fetched = ["navigation", "resource"].flatMap((type) => performance.getEntriesByType(type));
  return fetched.reduce((sum, entry) => sum + entry.transferSize, 0);
}

const median = (values) => values.toSorted((first, second) => first - second)[values.length >> 1];

await journey(async function measure() {
  const page = await withToken(given.token);
  await page.addInitScript(watchFor, given.shows);
  const devtools = await page.context().newCDPSession(page);

  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    await page.goto("about:blank");
    await page.waitForTimeout(500);
    await devtools.send("Network.clearBrowserCache");
    await page.goto(given.address, { waitUntil: "commit" });
    times.push(await page.evaluate(() => window.shownAt));
  }
  console.log(JSON.stringify({ milliseconds: median(times), bytes: await page.evaluate(bytesSoFar) }));
});
