// The rates of the selected owner or tool: one headline, and one row for each agent.

/** @import { Column } from "../controls.js" */
/** @import { AgentView, ComparisonView, ScopeView } from "../types.js" */
import { renderChangeBadge, renderInterval, renderRate, renderRateDetails, renderToolLink } from "../components.js";
import { renderLink, renderTable } from "../controls.js";
import { pageIndex } from "../data.js";
import { createElement } from "../dom.js";
import { joinLabels } from "../format.js";
import { getParameter } from "../router.js";
import { getSelectionKey, getVariantName } from "../trials.js";

/** @type {Record<string, string>} */
const THRESHOLD_STATUSES = { met: "pass", missed: "fail" };

/**
 * Get the agents in `scope` that match the agent filter.
 * @param {ScopeView} scope
 */
export function listSelectedAgents(scope) {
  return scope.agents.filter((agent) => ["", agent.name].includes(getParameter("agent")));
}

/**
 * Find the comparison of `agent` with the selected earlier run or, for a variant, with its original agent.
 * @param {ScopeView} scope
 * @param {string} agent An empty string means all agents without a variant.
 */
export function findComparison(scope, agent) {
  if (getVariantName(agent)) return scope.between_agents.find((comparison) => comparison.agent === agent);
  const isOnlyAgent = pageIndex.agents.length - pageIndex.variant_arms.length === 1;
  const comparisons = scope.over_time[getParameter("against")] ?? [];
  return comparisons.find((comparison) => comparison.agent === (isOnlyAgent ? "" : agent));
}

/** @param {ComparisonView} comparison */
function renderChange({ points, verdict }) {
  return [points && `${points} `, points && createElement("small", "", "points "), renderChangeBadge(verdict)];
}

/**
 * Name the subjects that are clearly worse or better, which the verdict over all subjects can hide.
 * @param {ComparisonView} comparison
 */
function renderSubjectChanges(comparison) {
  const verdicts = getSelectionKey().kind === "tool" ? [] : ["worse", "better"];
  return verdicts.map((verdict) => {
    const [first, ...others] = comparison.subjects.filter((change) => change.verdict === verdict);
    const suffix = others.length > 0 && ` and ${others.length} more`;
    return first && createElement("p", "caption", renderChangeBadge(verdict), " ", renderToolLink(first.name), suffix);
  });
}

/**
 * Render the pass rate and its change for the selection, followed by the table of agents.
 * @param {ScopeView} scope
 */
export function renderSummary(scope) {
  const agentName = getParameter("agent");
  const agents = listSelectedAgents(scope);
  const rate = agentName && agents.length ? agents[0].rate : scope.rate;
  const comparison = findComparison(scope, agentName);
  const scopeLabel = joinLabels(getSelectionKey().name, agentName) || "all tools";
  const change = comparison
    ? [
        createElement("h3", "", `Change against ${comparison.baseline}`),
        createElement("p", "metric-value", renderChange(comparison)),
        createElement(
          "p",
          "caption",
          `${comparison.headline}. `,
          renderLink({ view: "compare" }, { class: "nowrap" }, "See what changed"),
        ),
        ...renderSubjectChanges(comparison),
      ]
    : [
        createElement("h3", "", "Change"),
        createElement("p", "caption", "There is no earlier live run to compare with."),
      ];
  const headline = createElement(
    "div",
    { class: "card padded metrics", id: "summary" },
    createElement(
      "div",
      "metric",
      createElement(
        "h3",
        "",
        `Pass rate of ${scopeLabel}`,
        !agentName && pageIndex.variant_arms.length > 0 && ", without variants",
      ),
      createElement("p", "metric-value", rate.percent),
      renderInterval(rate),
      renderRateDetails(rate),
    ),
    createElement("div", "metric change", change),
  );
  return [headline, ...renderAgentTable(scope, agents)];
}

/**
 * @param {ScopeView} scope
 * @param {AgentView[]} agents
 */
function renderAgentTable(scope, agents) {
  /** @type {Column<AgentView>[]} */
  const columns = [
    ["Agent", renderAgentName, (agent) => agent.name],
    ["Pass rate", (agent) => renderRate(agent.rate), (agent) => agent.rate.range?.[1], "labeled"],
  ];
  if (!agents.some((agent) => agent.found || agent.works)) {
    columns.push(["", (agent) => renderInterval(agent.rate)]);
  }
  const definitions = [];
  for (const [key, label, definition] of /** @type {const} */ ([
    ["found", pageIndex.found_label, "the agent chose the right tool without being told its name"],
    ["works", pageIndex.works_label, "the trial passed when the prompt named the tool"],
    ["recovery", "Recovered", "the trial passed despite an injected fault"],
  ])) {
    if (!agents.some((agent) => agent[key])) continue;
    columns.push([
      label,
      (agent) => agent[key] && renderRate(agent[key]),
      (agent) => agent[key]?.range?.[1],
      "labeled",
    ]);
    definitions.push(createElement("b", "", label), `: ${definition}. `);
  }
  if (scope.agents.length > 1 && agents.some((agent) => findComparison(scope, agent.name))) {
    columns.push([
      "Change",
      (agent) => {
        const comparison = findComparison(scope, agent.name);
        if (!comparison) return null;
        const baseline =
          getVariantName(agent.name) && createElement("span", "caption", ` against ${comparison.baseline}`);
        return createElement("span", { title: comparison.headline }, renderChange(comparison), baseline);
      },
    ]);
  }
  const checksOnly = !pageIndex.is_judged && "No judge was used, so every verdict comes from checks.";
  return [...renderTable("agents", columns, agents), createElement("p", "caption", definitions, checksOnly)];
}

/** @param {AgentView} agent */
function renderAgentName({ name, threshold }) {
  return createElement(
    "span",
    "",
    renderLink({ agent: name }, { class: "strong" }, name),
    getVariantName(name) && [" ", createElement("span", "badge wrong-subject", "variant")],
    threshold && [" ", createElement("span", `badge ${THRESHOLD_STATUSES[threshold[0]] ?? "warn"}`, threshold[1])],
  );
}
