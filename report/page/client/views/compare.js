// The selection's comparisons: with an earlier run, between agents, and for each variant.

/** @import { ViewContext } from "../app.js" */
/** @import { Column } from "../controls.js" */
/** @import { ChangeView, ComparisonView, RateView } from "../types.js" */
import {
  renderChangeBadge,
  renderInterval,
  renderOmittedScopeMessage,
  renderRateDetails,
  renderTextChange,
} from "../components.js";
import { renderLink, renderSelect, renderTable } from "../controls.js";
import { pageIndex } from "../data.js";
import { createElement } from "../dom.js";
import { formatNumber } from "../format.js";
import { getParameter } from "../router.js";
import { getVariantName } from "../trials.js";
import { findComparison } from "./summary.js";

/** @param {ViewContext} context */
export function renderComparisons({ scope }) {
  if (!scope) return [renderOmittedScopeMessage()];
  const agent = getParameter("agent");
  const ownComparison = getVariantName(agent) ? undefined : findComparison(scope, agent);
  const overTime = agent ? (ownComparison ? [ownComparison] : []) : (scope.over_time[getParameter("against")] ?? []);
  const betweenAgents = scope.between_agents.filter((item) => ["", item.agent, item.baseline].includes(agent));
  const runOptions = [["", "The previous results"], ...pageIndex.compared_runs];
  const hasPicker = runOptions.length > 1 || getParameter("against");
  const noRunMessage = "There is no earlier live run of this selection to compare with.";

  const variantSections = pageIndex.variants.flatMap((variant) => {
    const comparisons = betweenAgents.filter((comparison) => getVariantName(comparison.agent) === variant.name);
    if (!comparisons.length) return [];
    return [
      createElement("h2", "", `Variant ${variant.name}`),
      variant.changes.length > 0 && createElement("div", "card padded stack", variant.changes.map(renderTextChange)),
      ...comparisons.map(renderComparison),
    ];
  });
  const agentComparisons = betweenAgents.filter((comparison) => !getVariantName(comparison.agent));
  return [
    ...variantSections,
    createElement(
      "div",
      "controls section-title",
      createElement("h2", "", "Against another run"),
      hasPicker
        ? renderSelect("against", "Compare with", runOptions)
        : createElement("span", "caption", "evals view compares any two runs."),
    ),
    ...(overTime.length ? overTime.map(renderComparison) : [createElement("p", "empty", noRunMessage)]),
    agentComparisons.length > 0 && createElement("h2", "", "Between agents"),
    ...agentComparisons.map(renderComparison),
  ];
}

/**
 * @param {string} label
 * @param {RateView} rate
 */
function renderMetric(label, rate) {
  const value = createElement("p", "metric-value", rate.percent);
  return createElement(
    "div",
    "metric",
    createElement("h3", "", label),
    value,
    renderInterval(rate),
    renderRateDetails(rate),
  );
}

/**
 * Render a comparison. Only the first of a list is expanded.
 * @param {ComparisonView} comparison
 * @param {number} index
 */
function renderComparison(comparison, index) {
  const { agent, baseline, subjects, scenarios, changed_scenario_count: changedCount } = comparison;
  const name = agent || "This run";
  const title = createElement("b", "", `${name} against ${baseline} `);
  const headline = createElement("span", "block headline", `${comparison.headline}.`);
  return createElement(
    "details",
    { class: "card padded stack comparison", open: index === 0 },
    createElement("summary", "", title, renderChangeBadge(comparison.verdict), headline),
    createElement(
      "div",
      "metrics",
      renderMetric(`A: ${baseline}`, comparison.a),
      renderMetric(`B: ${name}`, comparison.b),
    ),
    createElement(
      "ul",
      "notes",
      comparison.remarks.map((remark) => createElement("li", "", remark)),
    ),
    subjects.length > 0 && renderChanges("Changed subjects", subjects),
    scenarios.length > 0 && renderChanges("Changed scenarios", scenarios),
    changedCount > scenarios.length &&
      createElement(
        "p",
        "caption",
        `The worst ${scenarios.length} of ${formatNumber(changedCount)}. evals compare --json lists all.`,
      ),
    scenarios.length > 0 &&
      createElement("p", "caption", "A row's p-value is adjusted for the number of rows of its kind that were tested."),
  );
}

/**
 * @param {string} title
 * @param {ChangeView[]} changes
 */
function renderChanges(title, changes) {
  /** @type {Column<ChangeView>[]} */
  const columns = [
    [title, (change) => createElement("span", "name", change.name), (change) => change.name],
    ["A passed", (change) => change.a, undefined, "number"],
    [
      "B passed",
      (change) => `${change.difference > 0 ? "↑" : "↓"} ${change.b}`,
      (change) => change.difference,
      "number",
    ],
    ["Result", (change) => renderChangeBadge(change.verdict), (change) => change.verdict],
    ["Test", (change) => createElement("span", "caption", change.p_value)],
    [
      "",
      ({ example }) =>
        example && renderLink({ trial: example[0], beside: example[1] }, { class: "nowrap" }, "Side by side"),
    ],
  ];
  return renderTable(title.replace(" ", "-"), columns, changes);
}
