// Each part attaches itself to the page and to the state when it is imported.

import "./theme.js";
import "./controls.js";
import "./pointer.js";
import "./keys.js";
import "./divider.js";
import "./moment.js";
import "./findings.js";
import "./detail.js";
import "./record.js";
import "./live.js";
import { start } from "./loading.js";

start();
