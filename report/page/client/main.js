// The entry point of the static report.

import { startApp } from "./app.js";

await startApp();
