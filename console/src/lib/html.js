// The one way to make elements. A value that is put into a template is text or an attribute, and never markup.

import htm from "../../vendor/htm.js";
import { h } from "../../vendor/preact.js";

export const html = htm.bind(h);

export { useEffect, useErrorBoundary, useId, useLayoutEffect, useMemo, useRef, useState } from "../../vendor/hooks.js";
export { render } from "../../vendor/preact.js";
