// The timeline: each job's life under its queue, and beneath them the cluster at the cursor.

import "./plot.js";
import "./captions.js";
import "./controls.js";
import "./pointer.js";
import "./keys.js";
import "./tabs.js";
import "./panel.js";
