// The list of trials, with lookup, sorting and filtering.

/** @import { ScopeView, TrialRow, Verdict } from "./types.js" */
import { dataSource, pageIndex } from "./data.js";
import { joinLabels } from "./format.js";
import { getParameter } from "./router.js";

/** @typedef {ReturnType<typeof parseTrialRow>} Trial */

/** The filter value that selects a missing owner or fix area. */
export const NONE_VALUE = "(none)";
/** @type {Record<Verdict, number>} */
export const VERDICT_ORDER = { fail: 0, "wrong-subject": 0, inconclusive: 1, pass: 2 };

/** @type {WeakMap<TrialRow[], Trial[]>} */
const parsedTrials = new WeakMap();

/**
 * Convert a row to an object, resolving its indexes.
 * @param {TrialRow} row
 * @param {number} index
 * @param {string} otherRunId The trial's run, or "" if it is the page's run.
 */
function parseTrialRow(row, index, otherRunId) {
  const [
    scenarioIndex,
    agent,
    repeat,
    verdict,
    fixArea,
    reasonIndex,
    groupIndex,
    callCount,
    durationMs,
    cost,
    injected,
  ] = row;
  const scenario = pageIndex.scenarios[scenarioIndex];
  return {
    index,
    scenarioIndex,
    scenario,
    subject: pageIndex.subjects[scenario.subject_index],
    agent,
    repeat,
    verdict,
    fixArea,
    reason: pageIndex.reasons[reasonIndex],
    fixGroup: groupIndex < 0 ? undefined : pageIndex.fix_groups[groupIndex],
    callCount,
    durationMs,
    cost,
    injected,
    otherRunId,
  };
}

/** Get every trial of the page's run, including those of variants. */
export function getRunTrials() {
  const trials =
    parsedTrials.get(pageIndex.trials) ?? pageIndex.trials.map((row, index) => parseTrialRow(row, index, ""));
  parsedTrials.set(pageIndex.trials, trials);
  return trials;
}

/**
 * Get the trials of this run, followed by those of other runs that the comparisons in `scope` link to.
 * @param {ScopeView | null} scope
 */
export function getLinkedTrials(scope) {
  const earlierTrials = (scope?.earlier_trials ?? []).map(([index, runId, row]) => parseTrialRow(row, index, runId));
  return [...getRunTrials(), ...earlierTrials];
}

/**
 * Get the URL key of `trial`. It identifies the same scenario, agent and repeat in the page of a later run.
 * @param {Trial} trial
 */
export function getTrialKey(trial) {
  return `${trial.scenario.id}*${trial.agent}*${trial.repeat}${trial.otherRunId && `*${trial.otherRunId}`}`;
}

/**
 * Find the trial in `trials` whose URL key is `key`.
 * @param {Trial[]} trials
 * @param {string} key
 */
export function findTrial(trials, key) {
  return key ? trials.find((trial) => key.startsWith(trial.scenario.id) && getTrialKey(trial) === key) : undefined;
}

/** @param {Trial} trial */
export function isFailure(trial) {
  return VERDICT_ORDER[trial.verdict] === VERDICT_ORDER.fail;
}

/**
 * Get the variant that `agent` runs with, if any.
 * @param {string} agent
 */
export function getVariantName(agent) {
  return pageIndex.variant_arms.find(([arm]) => arm === agent)?.[1];
}

/**
 * Return a copy of `trials` with failures first and passes last.
 * @param {Trial[]} trials
 */
export function sortByVerdict(trials) {
  return trials.toSorted((a, b) => VERDICT_ORDER[a.verdict] - VERDICT_ORDER[b.verdict]);
}

/**
 * Group `trials` by scenario, in descending order of failure count.
 * @param {Trial[]} trials
 */
export function groupByScenario(trials) {
  return [...Map.groupBy(trials, (trial) => trial.scenario)]
    .map(([scenario, group]) => ({ scenario, trials: group, failureCount: group.filter(isFailure).length }))
    .sort((a, b) => b.failureCount - a.failureCount);
}

/** Get the kind and name of the tool or owner in the URL. The name is empty if neither is set. */
export function getSelectionKey() {
  const kind = getParameter("tool") ? "tool" : "owner";
  return { kind, name: getParameter(kind) };
}

/** Get the owner or tool in the URL, if the run has it. */
export function getSelection() {
  const { kind, name } = getSelectionKey();
  return pageIndex.selections.find((selection) => selection.kind === kind && selection.name === name);
}

/** Return the trials of the selected owner or tool, and agent. A variant's trials require selecting its agent. */
export function listSelectedTrials() {
  const selection = getSelection();
  const scenarioIndexes = selection && pageIndex.scopes[selection.scope_index];
  const scenarios = scenarioIndexes && new Set(scenarioIndexes);
  const agent = getParameter("agent");
  const agents = new Set(agent ? [agent] : pageIndex.agents.filter((name) => !getVariantName(name)));
  return getRunTrials().filter(
    (trial) => agents.has(trial.agent) && (!scenarios || scenarios.has(trial.scenarioIndex)),
  );
}

/**
 * Get the lowercase text of the fields of `trial` that lists show.
 * @param {Trial} trial
 */
function getListedText({ scenario, subject, agent, fixArea, fixGroup, reason, injected }) {
  const scenarioFields = [scenario.id, scenario.title, ...scenario.tags, scenario.is_flaky && "flaky"];
  const resultFields = [fixArea, fixGroup?.cause, reason, injected && `injected ${injected}`];
  return joinLabels(...scenarioFields, subject.name, subject.owner, agent, ...resultFields).toLowerCase();
}

/**
 * Return the `trials` that match the search and the other list filters in the URL.
 * @param {Trial[]} trials
 */
export async function filterTrials(trials) {
  const [query, verdict, fixArea, scenarioId, fixId] = ["q", "verdict", "area", "scenario", "fix"].map(getParameter);
  const terms = query.toLowerCase().split(/\s+/).filter(Boolean);
  const matchers = await Promise.all(terms.map((term) => dataSource.searchTrials(term)));
  return trials.filter(
    (trial) =>
      (!verdict || trial.verdict === verdict) &&
      (!fixArea || (isFailure(trial) && (trial.fixArea ?? NONE_VALUE) === fixArea)) &&
      (!scenarioId || trial.scenario.id === scenarioId) &&
      (!fixId || trial.fixGroup?.id === fixId) &&
      terms.every((term, index) => matchers[index](trial) || getListedText(trial).includes(term)),
  );
}
