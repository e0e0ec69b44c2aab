// `node:fs/promises` in a component.

import { promises } from "./fs.js";

export const { appendFile, mkdir, readFile, readdir, rename, stat, unlink, writeFile } = promises;
export default promises;
