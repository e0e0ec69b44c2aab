// The one way to make elements. A value that is put into a template is text or an attribute, and never markup.

import htm from "htm";
import { h } from "preact";

export const html = htm.bind(h);

export { render } from "preact";
export { useEffect, useErrorBoundary, useId, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
