// Each part attaches itself to the page and to its address when it is imported.

import "./core/theme.js";
import "./core/frame.js";
import "./core/live.js";
import "./jobs/search.js";
import "./jobs/list.js";
import "./job/page.js";
import "./job/record.js";
import "./timeline/screen.js";
import "./reports/screen.js";
import { keepLooking } from "./core/log.js";

keepLooking();
