// Every stored run of every suite.

/** @import { Column } from "../controls.js" */
/** @import { RunListView } from "../types.js" */
import { renderRate } from "../components.js";
import { renderLink, renderTable } from "../controls.js";
import { pageIndex } from "../data.js";
import { createElement } from "../dom.js";
import { formatCount, joinLabels } from "../format.js";
import { getParameter } from "../router.js";
import { fetchJson } from "./api.js";

/** @param {RunListView} run */
function renderRunName(run) {
  const badges = [...run.badges, ...(run.id === pageIndex.run_id ? ["open"] : [])];
  return createElement(
    "span",
    "name",
    createElement("a", { href: `../${run.id}/`, class: "strong" }, run.start_label),
    badges.flatMap((name) => [" ", createElement("span", `badge ${name === "running" ? name : "neutral"}`, name)]),
    createElement("span", "caption block", run.id),
  );
}

/** Render one page of runs, newest first. */
export async function renderRunList() {
  const offset = Number(getParameter("offset"));
  /** @type {[RunListView[], boolean]} */
  const [runs, hasOlderRuns] = await fetchJson("runs", { offset: String(offset) });
  const comparableIds = new Set(pageIndex.compared_runs.map(([id]) => id));
  /** @type {Column<RunListView>[]} */
  const columns = [
    ["Run", renderRunName, (run) => run.started_at],
    ["Suite", (run) => joinLabels(run.suite, run.series), (run) => run.suite],
    ["Size", (run) => joinLabels(formatCount(run.scenario_count, "scenario"), run.agents.join(", "))],
    ["Pass rate", (run) => renderRate(run.rate), (run) => run.rate.range?.[1]],
    [
      "",
      (run) =>
        comparableIds.has(run.id) && renderLink({ view: "compare", against: run.id }, {}, "Compare with the open run"),
    ],
  ];
  const pageLinks = createElement(
    "div",
    "controls",
    offset > 0 && renderLink({ offset: "" }, {}, "Newest runs"),
    hasOlderRuns && renderLink({ offset: String(offset + runs.length) }, {}, "Older runs"),
  );
  return [...renderTable("runs", columns, runs), pageLinks];
}
