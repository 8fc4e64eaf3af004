// The card beside a trace that shows its checks and the judge's verdict.

/** @import { Child } from "../dom.js" */
/** @import { Trial } from "../trials.js" */
/** @import { GradingView, JudgementView } from "../types.js" */
import { renderBadge } from "../components.js";
import { createElement } from "../dom.js";
import { joinLabels } from "../format.js";
import { findStepElement, revealStep } from "./timeline.js";

/** @typedef {(stepId: string | null) => HTMLElement | undefined} StepFinder */

/**
 * Render the grading of `trial`.
 * @param {Trial} trial
 * @param {GradingView | null} grading Null if the page does not contain it.
 * @param {HTMLElement} traceElement The rendered trace, whose steps the card links to.
 * @param {number | undefined} side The trial's column, if `traceElement` shows two trials.
 */
export function renderGradingCard(trial, grading, traceElement, side = undefined) {
  /** @type {StepFinder} */
  const findStep = (stepId) => findStepElement(traceElement, stepId, side);
  const fixArea =
    trial.fixArea && createElement("p", "", "Fix area ", createElement("span", "badge fix-area", trial.fixArea));
  if (!grading) return createElement("aside", "card padded", fixArea, createElement("p", "", trial.reason));

  const { checks, judgement } = grading;
  const listedReasons = new Set([judgement?.reason, ...checks.map((check) => `${check.id}: ${check.reason}`)]);
  const otherReasons = grading.reasons.filter((reason) => !listedReasons.has(reason));
  const omittedCheckCount = grading.check_count - checks.length;
  const checkItems = checks.map((check) => {
    const stepButton = renderStepButton(findStep, check.step_ids[0] ?? null);
    return createElement("li", check.status, renderBadge(check.status, check.id), " ", check.reason, " ", stepButton);
  });
  return createElement(
    "aside",
    "card padded stack",
    grading.diagnosis && createElement("p", "strong", grading.diagnosis),
    fixArea,
    otherReasons.map((reason) => createElement("p", "", reason)),
    checks.length > 0 && [createElement("h4", "", "Checks"), createElement("ul", "checks", checkItems)],
    omittedCheckCount > 0 && createElement("p", "caption", `and ${omittedCheckCount} more`),
    judgement && renderJudgement(judgement, findStep),
    grading.prompt && renderCollapsedText("Prompt", grading.prompt),
    grading.expected && renderCollapsedText("Expected", grading.expected),
  );
}

/**
 * Render a button that reveals the step `stepId`, or null if there is no such step.
 * @param {StepFinder} findStep
 * @param {string | null} stepId
 */
function renderStepButton(findStep, stepId) {
  const stepElement = findStep(stepId);
  if (!stepElement) return null;
  const button = createElement("button", { type: "button", class: "link-button" }, "Go to step");
  button.addEventListener("click", () => revealStep(stepElement));
  return button;
}

/**
 * @param {string} label
 * @param {string} text
 */
function renderCollapsedText(label, text) {
  return createElement("details", "", createElement("summary", "", label), createElement("div", "prose", text));
}

/** @param {boolean | null} passed */
function toStatus(passed) {
  if (passed === null) return "inconclusive";
  return passed ? "pass" : "fail";
}

/**
 * @param {JudgementView} judgement
 * @param {StepFinder} findStep
 * @returns {Child[]}
 */
function renderJudgement(judgement, findStep) {
  const { passed, reason, suggestion } = judgement;
  const citations = judgement.citations.map(({ quote, claim, step_id, file }) =>
    createElement(
      "blockquote",
      "",
      createElement("q", "", quote),
      ` ${claim} `,
      file && createElement("code", "", file),
      renderStepButton(findStep, step_id),
    ),
  );
  const dimensions = Object.entries(judgement.dimensions).map(([name, value]) => renderBadge(toStatus(value), name));
  const votes = judgement.votes.map((vote) => `${vote.model}: ${toStatus(vote.passed)}`);
  return [
    createElement("h4", "", "Judge"),
    createElement("p", "", renderBadge(toStatus(passed)), " ", reason),
    suggestion && createElement("p", "suggestion", createElement("b", "", "Suggestion"), " ", suggestion),
    ...citations,
    dimensions.length > 0 && createElement("p", "status-list", dimensions),
    votes.length > 0 && createElement("p", "caption", joinLabels(...votes)),
  ];
}
