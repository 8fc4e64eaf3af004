// The scenario-by-agent matrix and the list of trials.

/** @import { ViewContext } from "../app.js" */
/** @import { Column } from "../controls.js" */
/** @import { Trial } from "../trials.js" */
import {
  hasRunHistory,
  renderBadge,
  renderInjectedBadge,
  renderNoTrialsMessage,
  renderRunHistory,
  renderRunHistoryLegend,
  renderScenarioName,
  renderToolLink,
  renderTrialLink,
  renderTrialLinks,
} from "../components.js";
import { renderTable, sortRows } from "../controls.js";
import { pageIndex } from "../data.js";
import { createElement } from "../dom.js";
import { formatDuration, formatNumber, joinLabels } from "../format.js";
import { getParameter } from "../router.js";
import { VERDICT_ORDER, getRunTrials, groupByScenario, isFailure, sortByVerdict } from "../trials.js";

/** @type {Column<Trial>[]} */
const TRIAL_COLUMNS = [
  ["Verdict", (trial) => renderBadge(trial.verdict), (trial) => VERDICT_ORDER[trial.verdict]],
  ["Trial", renderTrialName, (trial) => trial.scenario.title ?? trial.scenario.id],
  ["Reason", (trial) => createElement("span", "", renderInjectedBadge(trial), trial.reason), (trial) => trial.reason],
  ["Calls", (trial) => formatNumber(trial.callCount), (trial) => trial.callCount, "number"],
  [
    "Time",
    (trial) => trial.durationMs != null && formatDuration(trial.durationMs),
    (trial) => trial.durationMs,
    "number",
  ],
  ["Cost", (trial) => trial.cost, (trial) => Number(trial.cost?.replace(/[^\d.]/g, "") ?? 0), "number"],
];

/**
 * Render a row for each scenario that has a filtered trial, with a column for each agent.
 * @param {ViewContext} context
 */
export function renderScenarioMatrix({ filteredTrials }) {
  if (!filteredTrials.length) return [renderNoTrialsMessage()];
  // The filters select rows. A row includes all trials of its scenario, so that its counts are correct.
  const trialsByScenario = Map.groupBy(getRunTrials(), (trial) => trial.scenario);
  const selectedAgent = getParameter("agent");
  const rows = groupByScenario(filteredTrials).map(({ scenario }) => {
    const trials = trialsByScenario.get(scenario) ?? [];
    return { scenario, subject: trials[0].subject, trialsByAgent: Map.groupBy(trials, (trial) => trial.agent) };
  });

  /** @type {Column<(typeof rows)[number]>[]} */
  const columns = [
    ["Scenario", (row) => renderScenarioName(row.scenario), (row) => row.scenario.title ?? row.scenario.id],
    ["Subject", (row) => row.subject.name && renderToolLink(row.subject.name), (row) => row.subject.name],
  ];
  for (const agent of selectedAgent ? [selectedAgent] : pageIndex.agents) {
    columns.push([
      agent,
      (row) => renderTrialLinks(row.trialsByAgent.get(agent) ?? []),
      (row) => row.trialsByAgent.get(agent)?.filter(isFailure).length ?? 0,
    ]);
  }
  if (hasRunHistory()) columns.push(["Recent runs", (row) => renderRunHistory(row.scenario.history)]);
  return [...renderTable("scenarios", columns, rows), renderRunHistoryLegend()];
}

/**
 * Render a row for each filtered trial, failures first.
 * @param {ViewContext} context
 */
export function renderTrialList({ filteredTrials }) {
  if (!filteredTrials.length) return [renderNoTrialsMessage()];
  return renderTable("trials", TRIAL_COLUMNS, sortByVerdict(filteredTrials));
}

/**
 * Return `trials` in the order in which the list of trials shows them.
 * @param {Trial[]} trials
 */
export function sortTrialList(trials) {
  return sortRows("trials", TRIAL_COLUMNS, sortByVerdict(trials));
}

/** @param {Trial} trial */
function renderTrialName(trial) {
  const link = renderTrialLink(trial, {}, trial.scenario.title ?? trial.scenario.id);
  const subtitle = joinLabels(trial.subject.name, `${trial.agent} #${trial.repeat}`);
  return createElement("span", "name", link, createElement("span", "caption block", subtitle));
}
