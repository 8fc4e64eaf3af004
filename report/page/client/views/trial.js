// The trial view: one trial beside the list of trials, or two trials side by side.

/** @import { ViewContext } from "../app.js" */
/** @import { Trial } from "../trials.js" */
/** @import { GradingView, TraceView } from "../types.js" */
import { getStatusLabel, renderBadge, renderInjectedBadge, renderStatusCell, renderToolLink } from "../components.js";
import { renderButton, renderCopyButton, renderLink, renderSelect } from "../controls.js";
import { dataSource, hasTraces } from "../data.js";
import { createElement } from "../dom.js";
import { formatCount, formatDuration, formatNumber, joinLabels } from "../format.js";
import { CLEAR_TRIAL, getParameter, updateParameters } from "../router.js";
import { findTrial, getLinkedTrials, getTrialKey } from "../trials.js";
import { renderAlignedTraces } from "./alignment.js";
import { renderFullTraceHint } from "./excerpt.js";
import { renderGradingCard } from "./grading.js";
import { sortTrialList } from "./lists.js";
import { renderExpandButton, renderTimeline } from "./timeline.js";

/** @typedef {{trial: Trial, grading: GradingView | null, trace: TraceView | null, traceError?: string}} TrialDetails */

/** The side-by-side select lists at most this many trials for each agent, verdict and run. */
const MAX_OPTIONS_PER_GROUP = 20;
/** The list beside a trial has this many trials before and after it. */
const LIST_RADIUS = 50;

/**
 * Render the trial or trials that the URL selects.
 * @param {ViewContext} context
 */
export async function renderTrialView({ scope, filteredTrials }) {
  const linkedTrials = getLinkedTrials(scope);
  const trial = findTrial(linkedTrials, getParameter("trial"));
  const backButton = renderButton("Back", "Escape", () => updateParameters(CLEAR_TRIAL));
  if (!trial)
    return [createElement("div", "controls", backButton), createElement("p", "empty", "This run has no such trial.")];

  const comparedTrial = findTrial(linkedTrials, getParameter("beside"));
  const details = await Promise.all((comparedTrial ? [trial, comparedTrial] : [trial]).map(loadTrialDetails));
  const listedTrials = sortTrialList(filteredTrials);
  const controls = createElement(
    "div",
    "controls",
    backButton,
    renderMoveButton("Previous", "k", listedTrials, -1),
    renderMoveButton("Next", "j", listedTrials, 1),
    renderExpandButton(),
    renderComparisonSelect(linkedTrials, trial, comparedTrial),
  );
  const content = createElement(
    "div",
    "",
    controls,
    comparedTrial ? renderSideBySide(details) : renderPane(details[0]),
  );
  return [createElement("div", "trial-layout", renderSideList(listedTrials, trial), content)];
}

/**
 * @param {Trial} trial
 * @returns {Promise<TrialDetails>}
 */
async function loadTrialDetails(trial) {
  const [grading, trace] = await dataSource.loadTrial(trial);
  if (trace && "error" in trace) return { trial, grading, trace: null, traceError: trace.error };
  return { trial, grading, trace };
}

/** @param {Trial} trial */
function formatTrialLabel(trial) {
  return `${trial.agent} #${trial.repeat}${trial.otherRunId && ` in run ${trial.otherRunId}`}`;
}

/**
 * Render a button that opens the trial `step` rows away in `trials`.
 * @param {string} label
 * @param {string} key
 * @param {Trial[]} trials
 * @param {number} step
 */
function renderMoveButton(label, key, trials, step) {
  return renderButton(label, key, () => {
    // Read the URL when the key is pressed, because the previous key's trial may not have been rendered yet.
    const currentTrial = findTrial(trials, getParameter("trial"));
    const target = trials[currentTrial ? trials.indexOf(currentTrial) + step : 0];
    if (target) updateParameters({ trial: getTrialKey(target) });
  });
}

/**
 * Render the part of `trials` around `currentTrial`.
 * @param {Trial[]} trials
 * @param {Trial} currentTrial
 */
function renderSideList(trials, currentTrial) {
  const start = Math.max(0, trials.indexOf(currentTrial) - LIST_RADIUS);
  const links = trials.slice(start, start + 2 * LIST_RADIUS + 1).map((trial) => {
    const subtitle = createElement("span", "caption block", joinLabels(formatTrialLabel(trial), trial.fixGroup?.cause));
    const name = createElement("span", "", trial.scenario.title ?? trial.scenario.id, subtitle);
    const attributes = { "aria-current": trial === currentTrial && "true" };
    return renderLink({ trial: getTrialKey(trial) }, attributes, renderStatusCell(trial.verdict), name);
  });
  const emptyMessage = !links.length && createElement("p", "caption padded", "No trial matches these filters.");
  return createElement(
    "div",
    { class: "card trial-list", role: "navigation", "aria-label": "Trials" },
    links,
    emptyMessage,
  );
}

/**
 * Render a select of the other trials of the same scenario, if there are any.
 * @param {Trial[]} linkedTrials
 * @param {Trial} trial
 * @param {Trial | undefined} comparedTrial
 */
function renderComparisonSelect(linkedTrials, trial, comparedTrial) {
  const candidates = linkedTrials.filter((other) => other.scenario === trial.scenario && other !== trial);
  const groups = Map.groupBy(candidates, (other) => joinLabels(other.agent, other.verdict, other.otherRunId));
  const options = [...groups.values()]
    .flatMap((group) => group.filter((other, index) => index < MAX_OPTIONS_PER_GROUP || other === comparedTrial))
    .map((other) => [getTrialKey(other), `${formatTrialLabel(other)}: ${getStatusLabel(other.verdict)}`]);
  return options.length > 0 && renderSelect("beside", "Side by side", [["", "None"], ...options]);
}

/** @param {TrialDetails} details */
function renderPane(details) {
  const traceElement = renderTrace(details);
  const gradingCard = renderGradingCard(details.trial, details.grading, traceElement);
  return createElement("article", "pane", renderPaneHeader(details), gradingCard, traceElement);
}

/** @param {TrialDetails[]} details */
function renderSideBySide(details) {
  const sides = details.flatMap(({ trace, grading }) => (trace ? [{ trace, grading }] : []));
  const traces =
    sides.length === 2 ? renderAlignedTraces(sides) : createElement("div", "aligned-row", details.map(renderTrace));
  const gradingCards = details.map(({ trial, grading }, side) => renderGradingCard(trial, grading, traces, side));
  const rows = [details.map(renderPaneHeader), gradingCards].map((cells) => createElement("div", "aligned-row", cells));
  return createElement("div", "side-by-side", rows, traces);
}

/** @param {TrialDetails} details */
function renderPaneHeader({ trial, grading, trace }) {
  const { scenario, subject } = trial;
  const subtitle = joinLabels(formatTrialLabel(trial), subject.owner && `owner ${subject.owner}`);
  const metadata = joinLabels(
    trace?.model,
    formatCount(trial.callCount, "call"),
    trial.durationMs !== null && formatDuration(trial.durationMs),
    trial.cost,
    grading?.input_tokens != null && `${formatNumber(grading.input_tokens)} tokens in`,
    grading?.output_tokens != null && `${formatNumber(grading.output_tokens)} out`,
    grading && grading.attempt > 1 && `attempt ${grading.attempt}`,
    grading && grading.ending !== "completed" && `ended: ${grading.ending}`,
  );
  return createElement(
    "div",
    "pane-header",
    createElement("h2", "", renderBadge(trial.verdict), " ", scenario.title ?? scenario.id),
    createElement("p", "", renderInjectedBadge(trial), subject.name && [renderToolLink(subject.name), " · "], subtitle),
    createElement("p", "caption", metadata),
  );
}

/**
 * Render the timeline, or the reason why the trace is unavailable.
 * @param {TrialDetails} details
 */
function renderTrace({ grading, trace, traceError }) {
  if (!grading || !trace) {
    const omissionReason = hasTraces()
      ? "This trace was omitted to limit the size of the page"
      : "This copy of the page contains no traces";
    const hint = grading ? renderFullTraceHint(grading) : "Run evals show to print it.";
    return createElement("div", "trace", createElement("p", "empty", `${traceError ?? omissionReason}. `, hint));
  }
  const hint = createElement(
    "p",
    "caption",
    renderFullTraceHint(grading),
    renderCopyButton("Command", grading.show_command),
  );
  return createElement("div", "trace stack", renderTimeline(trace, grading), hint);
}
