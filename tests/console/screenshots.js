// The README's two pictures.

import { asOperator, given, journey, see, settled } from "./browser.js";

const PICTURES = [
  ["session", `/sessions/${given.sessions.operator}`, "light"],
  ["home", "/", "dark"],
];

await journey(async function takePictures() {
  for (const [name, address, colorScheme] of PICTURES) {
    const page = await asOperator({ colorScheme, viewport: { width: 1280, height: 960 } });
    await page.goto(address);
    await see(page, "Allow once");
    await settled(page);
    const path = `${given.folder}/console-${name}.png`;
    await page.screenshot({ path });
    console.log(path);
  }
});
