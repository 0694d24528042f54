// Runs dagre off the main thread: an outline comes in, and its grid goes back.

import { arrange } from "./grid.js";

self.onmessage = ({ data }) => self.postMessage(arrange(data));
