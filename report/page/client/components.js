// Result components that several views share. Every status color is accompanied by a symbol or a label.

/** @import { Attributes, Child } from "./dom.js" */
/** @import { Trial } from "./trials.js" */
/** @import { RateView, RunHistoryRow, ScenarioView, TextChangeView } from "./types.js" */
import { renderLink } from "./controls.js";
import { pageIndex } from "./data.js";
import { createElement, createSvgElement } from "./dom.js";
import { formatNumber, joinLabels } from "./format.js";
import { CLEAR_LIST_FILTERS, getParameter } from "./router.js";
import { getTrialKey, isFailure, sortByVerdict } from "./trials.js";

const MAX_TRIAL_LINKS = 10;
/** @type {Record<string, string>} */
const STATUS_SYMBOLS = {
  pass: "✓",
  fail: "✕",
  "wrong-subject": "↷",
  inconclusive: "?",
  mixed: "",
  error: "?",
  warn: "!",
};

/**
 * Get the display name of `status`. A suite can rename "wrong-subject".
 * @param {string} status
 */
export function getStatusLabel(status) {
  return status === "wrong-subject" ? pageIndex.wrong_subject_label : status;
}

/**
 * Render `label` with the color and symbol of `status`.
 * @param {string} status
 * @param {string} label
 */
export function renderBadge(status, label = getStatusLabel(status)) {
  return createElement("span", `badge ${status}`, `${STATUS_SYMBOLS[status]} ${label}`);
}

/**
 * Render the symbol of `status`, with its label for screen readers.
 * @param {string} status
 */
export function renderStatusCell(status) {
  const attributes = { class: `status-cell ${status}`, role: "img", "aria-label": getStatusLabel(status) };
  return createElement("span", attributes, STATUS_SYMBOLS[status]);
}

/**
 * Render the verdict of a comparison.
 * @param {string} verdict
 */
export function renderChangeBadge(verdict) {
  const [status, symbol] = { better: ["pass", "▲"], worse: ["fail", "▼"] }[verdict] ?? ["neutral", "≈"];
  return createElement("span", `badge ${status}`, `${symbol} ${verdict}`);
}

/**
 * Render a badge if a fault was injected into `trial`.
 * @param {Trial} trial
 */
export function renderInjectedBadge(trial) {
  return trial.injected ? [renderBadge("warn", `after an injected ${trial.injected}`), " "] : [];
}

/**
 * Render the counts and confidence interval of a rate, and its inconclusive trials if it has any.
 * @param {RateView} rate
 */
export function renderRateDetails({ counts, interval, inconclusive_count: inconclusiveCount }) {
  const badge = inconclusiveCount > 0 && [
    " ",
    createElement("span", "badge warn", `${formatNumber(inconclusiveCount)} inconclusive`),
  ];
  return createElement(
    "span",
    "caption rate-details",
    interval ? `${counts} · ${interval}` : "no trial decided",
    badge,
  );
}

/**
 * Render a percentage with its details.
 * @param {RateView} rate
 */
export function renderRate(rate) {
  return createElement("span", "rate", createElement("b", "", rate.percent), " ", renderRateDetails(rate));
}

/**
 * Render a rate and its confidence interval on a scale from 0% to 100%.
 * @param {RateView} rate
 */
export function renderInterval({ range }) {
  const [low, value, high] = (range ?? []).map((proportion) => proportion * 100);
  return createSvgElement(
    "svg",
    { class: "interval", "aria-hidden": "true" },
    createSvgElement("rect", { class: "track", y: 4, width: "100%", height: 4, rx: 2 }),
    range && [
      createSvgElement("rect", { class: "range", x: `${low}%`, y: 2, width: `${high - low}%`, height: 8, rx: 4 }),
      createSvgElement("circle", { cx: `${value}%`, cy: 6, r: 5 }),
    ],
  );
}

/**
 * Render a text before and after a change.
 * @param {TextChangeView} change
 */
export function renderTextChange({ label, before, after }) {
  const [removed, added] = [before && createElement("del", "", before), after && createElement("ins", "", after)];
  return createElement("div", "text-change", createElement("p", "caption", label), removed, added);
}

/**
 * Render a link to the page of the subject or tool `name`.
 * @param {string} name
 * @param {string} text
 */
export function renderToolLink(name, text = name) {
  return renderLink({ view: "tools", tool: name }, {}, text);
}

/**
 * Render a link to `trial`, which receives the focus when the user returns from it.
 * @param {Trial} trial
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function renderTrialLink(trial, attributes, ...children) {
  const key = getTrialKey(trial);
  return renderLink({ trial: key }, { "data-trial": key, ...attributes }, children);
}

/** Return whether to show recent runs. They sum all agents, so they are hidden when one of several is selected. */
export function hasRunHistory() {
  return pageIndex.run_labels.length > 0 && !(getParameter("agent") && pageIndex.agents.length > 1);
}

/**
 * @param {number} passCount
 * @param {number} failureCount
 * @param {number} inconclusiveCount
 */
function getRunStatus(passCount, failureCount, inconclusiveCount) {
  if (failureCount) return passCount ? "mixed" : "fail";
  return inconclusiveCount ? "inconclusive" : "pass";
}

/**
 * Render one cell for each recent run.
 * @param {RunHistoryRow[]} history
 */
export function renderRunHistory(history) {
  const cells = history.map(([runIndex, passCount, failureCount, inconclusiveCount, wasEdited]) => {
    const status = getRunStatus(passCount, failureCount, inconclusiveCount);
    const counts = `${passCount} passed, ${failureCount} failed, ${inconclusiveCount} inconclusive`;
    const title = `${pageIndex.run_labels[runIndex]}: ${counts}${wasEdited ? ", after an edit" : ""}`;
    const className = `status-cell ${status}${wasEdited ? " edited" : ""}`;
    const attributes = { class: className, title, role: "img", "aria-label": title };
    const cell = createElement("span", attributes, STATUS_SYMBOLS[status]);
    cell.style.setProperty("--failure-ratio", String(failureCount / (passCount + failureCount || 1)));
    return cell;
  });
  const attributes = { class: "run-history", role: "group", "aria-label": "Recent runs, oldest first" };
  return createElement("span", attributes, cells);
}

/** Render the legend for `renderRunHistory`, if the page has any history. */
export function renderRunHistoryLegend() {
  const text = "Recent runs are listed oldest first. The solid part of a cell failed, and a line marks an edit.";
  return hasRunHistory() && createElement("p", "caption", text);
}

/**
 * Render the title of `scenario` as a link to its trials.
 * @param {ScenarioView} scenario
 */
export function renderScenarioName(scenario) {
  return createElement(
    "span",
    "name",
    renderLink({ ...CLEAR_LIST_FILTERS, view: "trials", scenario: scenario.id }, {}, scenario.title ?? scenario.id),
    scenario.is_flaky && [" ", createElement("span", "badge mixed", "~ flaky")],
    scenario.title && createElement("span", "caption block", scenario.id),
  );
}

/**
 * Render a status cell that links to each trial, followed by the pass count.
 * @param {Trial[]} trials
 */
export function renderTrialLinks(trials) {
  if (!trials.length) return createElement("span", "caption", "no result");
  const isTruncated = trials.length > MAX_TRIAL_LINKS;
  const linkedTrials = isTruncated ? sortByVerdict(trials).slice(0, MAX_TRIAL_LINKS) : trials;
  const links = linkedTrials.map((trial) => {
    const title = joinLabels(`${trial.agent} #${trial.repeat}: ${getStatusLabel(trial.verdict)}`, trial.reason);
    const attributes = { class: `status-cell ${trial.verdict}`, title, "aria-label": title };
    return renderTrialLink(trial, attributes, STATUS_SYMBOLS[trial.verdict]);
  });
  const passCount = trials.filter((trial) => trial.verdict === "pass").length;
  const decidedCount = passCount + trials.filter(isFailure).length;
  const counts = joinLabels(
    decidedCount > 0 && `${passCount} of ${decidedCount}`,
    decidedCount < trials.length && `${trials.length - decidedCount} inconclusive`,
  );
  const caption = trials.length > 1 && createElement("span", "caption", counts);
  return createElement("span", "status-list", links, isTruncated && "…", caption);
}

/** Render the message that replaces an empty list of trials. */
export function renderNoTrialsMessage() {
  const message = pageIndex.trials.length ? "No trial matches these filters." : "This run has no trial yet.";
  return createElement("p", "empty", message);
}

/** Render the message that replaces statistics which the page does not contain. */
export function renderOmittedScopeMessage() {
  return createElement(
    "p",
    "empty",
    "This selection's statistics were omitted to limit the page's size. evals view shows them.",
  );
}
