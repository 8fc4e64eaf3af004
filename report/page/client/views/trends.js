// The trends view: the selection's rates in each run, as a chart and a table.

/** @import { ViewContext } from "../app.js" */
/** @import { Column } from "../controls.js" */
/** @import { ScopeView, TrendPointView } from "../types.js" */
import { renderOmittedScopeMessage, renderRate } from "../components.js";
import { renderSegmentedControl, renderSelect, renderTable } from "../controls.js";
import { pageIndex } from "../data.js";
import { createElement } from "../dom.js";
import { joinLabels } from "../format.js";
import { getParameter } from "../router.js";
import { DAY_MS, renderChart, renderChartLegend } from "./chart.js";

const DAY_COUNTS = [7, 28, 90];
const DEFAULT_DAY_COUNT = 28;

/**
 * Render the chart of the series, time range and measure that the URL selects, with its controls.
 * @param {ScopeView} scope
 */
export function renderTrendChart(scope) {
  const pointsBySeries = new Map(scope.trends);
  const seriesNames = [...pointsBySeries.keys()];
  const series = seriesNames.find((name) => name === getParameter("series")) ?? seriesNames[0];
  const dayCount = DAY_COUNTS.find((count) => count === Number(getParameter("days"))) ?? DEFAULT_DAY_COUNT;
  const startTime = pageIndex.started_at - dayCount * DAY_MS;
  const points = (pointsBySeries.get(series) ?? []).filter(
    (point) => point.started_at >= startTime && ["", point.agent].includes(getParameter("agent")),
  );
  const measures = [
    ["pass", "Pass rate"],
    ["found", pageIndex.found_label],
    ["works", pageIndex.works_label],
  ].filter(([name]) => name === "pass" || points.some((point) => point.rates[name]));
  const [measure, measureLabel] = measures.find(([name]) => name === getParameter("measure")) ?? measures[0];

  const controls = createElement(
    "div",
    "controls",
    measures.length > 1 && renderSegmentedControl("measure", measures, measure),
    renderSegmentedControl(
      "days",
      DAY_COUNTS.map((count) => [String(count), `${count} days`]),
      String(dayCount),
    ),
    seriesNames.length > 1 &&
      renderSelect(
        "series",
        "Series",
        seriesNames.map((name) => [name, name]),
        series,
      ),
  );
  const agents = [...new Set(points.map((point) => point.agent))];
  const chart = points.length
    ? createElement("div", "card padded", renderChart(points, agents, measure), renderChartLegend(agents))
    : createElement("p", "empty", `No live run tried this whole selection in these ${dayCount} days.`);
  return { content: [controls, chart], points, measure, measureLabel };
}

/** @param {ViewContext} context */
export function renderTrends({ scope }) {
  if (!scope) return [renderOmittedScopeMessage()];
  const { content, points, measure, measureLabel } = renderTrendChart(scope);
  /** @type {Column<TrendPointView>[]} */
  const columns = [
    [
      "Run",
      (point) => createElement("span", { class: "nowrap", title: point.run_id }, point.start_label),
      (point) => point.started_at,
    ],
    ["Agent", (point) => point.agent, (point) => point.agent],
    [
      measureLabel,
      ({ rates }) => rates[measure] && renderRate(rates[measure]),
      ({ rates }) => rates[measure]?.range?.[1],
    ],
    ["Changed", (point) => point.changes.map((change) => change.text).join("; ")],
  ];
  if (points.some((point) => point.cost || point.median_duration)) {
    columns.splice(3, 0, ["Cost and median time", (point) => joinLabels(point.cost, point.median_duration)]);
  }
  return points.length ? [...content, ...renderTable("trends", columns, points.toReversed())] : content;
}
