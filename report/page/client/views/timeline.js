// A trace as a timeline, with failed checks and the judge's quotes at the steps that they cite.

/** @import { Excerpt, GradingView, StepView, TraceView } from "../types.js" */
import { renderBadge } from "../components.js";
import { renderButton, renderCopyButton } from "../controls.js";
import { createElement, queryElements } from "../dom.js";
import { formatCount, formatDuration, joinLabels } from "../format.js";
import { getExcerptText, renderExcerpt, renderTruncationNotice } from "./excerpt.js";

const STEP_LABELS = { prompt: "User", turn: "Agent", call: "Call", subagent: "Subagent", answer: "Answer" };
/** @type {Record<string, string>} */
const CALL_TEXT_LABELS = { input: "Input", output: "Result" };
const MAX_INDENT_DEPTH = 3;
const MAX_PREVIEW_LENGTH = 160;

/**
 * Render the minimap, the steps and the logs of `trace`.
 * @param {TraceView} trace
 * @param {GradingView | null} grading Null marks no step.
 */
export function renderTimeline(trace, grading) {
  const minimap = createElement("div", { class: "minimap", "aria-hidden": "true" });
  const items = trace.steps.map((step) => {
    const item = renderStep(step, grading);
    if (typeof step === "number") return item;
    const isCited = item.classList.contains("cited");
    const title = joinLabels(STEP_LABELS[step.kind], step.name, step.error, isCited && "cited");
    const className = item.className.replace("step", "minimap-step");
    const marker = createElement("span", { class: className, title }, (step.error || isCited) && "!");
    marker.addEventListener("click", () => revealStep(item));
    minimap.append(marker);
    return item;
  });
  return [minimap, createElement("div", "steps", items), ...renderLogs(trace, grading)];
}

/**
 * Render the standard error streams and the notes of `trace`.
 * @param {TraceView} trace
 * @param {GradingView | null} grading
 */
export function renderLogs(trace, grading) {
  const logs = trace.logs.map(([title, log]) =>
    createElement(
      "details",
      "tool-call log",
      createElement("summary", "", title),
      renderCodeBlock("Log", log, grading),
    ),
  );
  return [...logs, ...trace.notes.map((note) => createElement("p", "caption", `Note: ${note}`))];
}

/**
 * Render one step, or a count of omitted steps.
 * @param {StepView | number} step
 * @param {GradingView | null} grading
 * @param {StepView | undefined} otherStep The aligned step of a compared trial, whose differences are marked.
 */
export function renderStep(step, grading, otherStep = undefined) {
  if (typeof step === "number") {
    return createElement("div", "omitted-steps", renderTruncationNotice(formatCount(step, "step"), grading));
  }
  const annotations = grading ? renderAnnotations(step, grading) : [];
  const isFailing = grading?.failing_step_ids.includes(step.id) ?? false;
  const isCited = isFailing || annotations.length > 0;
  const classNames = ["step", step.kind, isCited && "cited", isFailing && "failing", step.error && "has-error"];
  const offset = step.start_offset != null && formatDuration(step.start_offset);
  return createElement(
    "div",
    { class: classNames.filter(Boolean).join(" "), "data-step": step.id, tabindex: -1 },
    createElement("div", "gutter", STEP_LABELS[step.kind], offset && createElement("span", "caption block", offset)),
    createElement(
      "div",
      `step-body depth-${Math.min(step.depth, MAX_INDENT_DEPTH)}`,
      isFailing && createElement("p", "failure-label", "✕ Failed here"),
      step.kind === "call" ? renderToolCall(step, grading, isCited, otherStep) : renderMessage(step, grading, isCited),
      annotations,
    ),
  );
}

/** Render a button that expands every step in the view, or collapses them if all are expanded. */
export function renderExpandButton() {
  return renderButton("Expand all", "e", () => {
    const elements = /** @type {HTMLDetailsElement[]} */ (queryElements("#view .trace details"));
    const isOpening = elements.some((details) => !details.open);
    for (const details of elements) details.open = isOpening;
  });
}

/**
 * Find the element of the step `stepId` inside `container`.
 * @param {Element} container
 * @param {string | null} stepId
 * @param {number | undefined} side The column to search, if `container` shows two trials.
 */
export function findStepElement(container, stepId, side = undefined) {
  const column = `.aligned-row > :nth-child(${(side ?? 0) + 1})`;
  const selector = side === undefined ? "[data-step]" : `${column}[data-step], ${column} [data-step]`;
  return queryElements(selector, container).find((element) => element.dataset.step === stepId);
}

/**
 * Reveal the step `stepId` in `container` or, if there is none, the step at which the trial failed.
 * @param {Element} container
 * @param {string} stepId
 */
export function revealInitialStep(container, stepId) {
  const [failingStep] = [...queryElements(".step.failing", container), ...queryElements(".step.cited", container)];
  const stepElement = findStepElement(container, stepId) ?? failingStep;
  if (stepElement) revealStep(stepElement, "nearest");
}

/**
 * Expand and focus `stepElement`, and scroll to it and to its first highlighted passage.
 * @param {HTMLElement} stepElement
 * @param {ScrollLogicalPosition} block
 */
export function revealStep(stepElement, block = "center") {
  for (const details of stepElement.querySelectorAll("details")) details.open = true;
  stepElement.focus({ preventScroll: true });
  stepElement.scrollIntoView({ block });
  stepElement.querySelector("mark")?.scrollIntoView({ block });
}

/**
 * Render the checks and judge citations that refer to `step`.
 * @param {StepView} step
 * @param {GradingView} grading
 */
function renderAnnotations(step, grading) {
  const checks = grading.checks.filter((check) => check.step_ids.includes(step.id));
  const citations = (grading.judgement?.citations ?? []).filter((citation) => citation.step_id === step.id);
  const hasHighlight = Object.values(step.texts).some((excerpt) => excerpt.some(Array.isArray));
  return [
    ...checks.map((check) =>
      createElement("p", "annotation from-check", renderBadge(check.status, check.id), " ", check.reason),
    ),
    ...citations.map(({ claim, quote }) => {
      const quoteElement = !hasHighlight && createElement("q", "", quote);
      return createElement("p", "annotation from-judge", createElement("b", "", "Judge: "), quoteElement, claim);
    }),
  ];
}

/**
 * Render a step that is not a tool call.
 * @param {StepView} step
 * @param {GradingView | null} grading
 * @param {boolean} isCited
 */
function renderMessage(step, grading, isCited) {
  const { thinking, text } = step.texts;
  /** @param {Excerpt} excerpt */
  const renderProse = (excerpt) => createElement("div", "prose", renderExcerpt(excerpt, grading));
  const thinkingDetails =
    thinking &&
    createElement("details", { open: isCited }, createElement("summary", "caption", "Thinking"), renderProse(thinking));
  return [
    step.name && createElement("b", "", step.name),
    thinkingDetails,
    text && step.kind !== "turn" && renderCopyButton(STEP_LABELS[step.kind], getExcerptText(text)),
    text ? renderProse(text) : step.kind === "answer" && createElement("p", "caption", "The agent gave no answer."),
  ];
}

/**
 * Render a tool call. It is expanded if it is cited, failed, or differs from `otherStep`.
 * @param {StepView} step
 * @param {GradingView | null} grading
 * @param {boolean} isCited
 * @param {StepView | undefined} otherStep
 */
function renderToolCall(step, grading, isCited, otherStep) {
  const textNames = Object.keys(CALL_TEXT_LABELS);
  const differingNames = textNames.filter(
    (name) => otherStep && getExcerptText(step.texts[name] ?? []) !== getExcerptText(otherStep.texts[name] ?? []),
  );
  const serverPrefix = step.server && createElement("span", "caption", `${step.server}/`);
  const duration =
    step.end_offset != null && step.start_offset != null && formatDuration(step.end_offset - step.start_offset);
  const summary = createElement(
    "summary",
    "",
    createElement("code", "tool-name", serverPrefix, step.name),
    step.error && renderBadge("fail", step.error),
    step.warning && renderBadge("warn", step.warning),
    differingNames.map((name) =>
      createElement("span", "badge difference", `≠ ${CALL_TEXT_LABELS[name].toLowerCase()}`),
    ),
    createElement("code", "preview", String(step.texts.input?.flat()[0] ?? "").slice(0, MAX_PREVIEW_LENGTH)),
    duration && createElement("span", "caption nowrap", duration),
  );
  const blocks = textNames.flatMap((name) => {
    const otherText = differingNames.includes(name) ? (otherStep?.texts[name] ?? []) : undefined;
    return step.texts[name] ? renderCodeBlock(CALL_TEXT_LABELS[name], step.texts[name], grading, otherText) : [];
  });
  const images = (step.images ?? []).map((src) =>
    src
      ? createElement("img", { src, alt: `An image that ${step.name} returned` })
      : renderTruncationNotice("A large or unsupported image", grading),
  );
  const isOpen = isCited || Boolean(step.error) || differingNames.length > 0;
  return createElement("details", { class: "tool-call", open: isOpen }, summary, blocks, images);
}

/**
 * @param {string} heading
 * @param {Excerpt} excerpt
 * @param {GradingView | null} grading
 * @param {Excerpt | undefined} otherText Lines that it lacks are marked.
 */
function renderCodeBlock(heading, excerpt, grading, otherText = undefined) {
  return [
    createElement("h4", "", heading, renderCopyButton(heading, getExcerptText(excerpt))),
    createElement("pre", { tabindex: 0 }, renderExcerpt(excerpt, grading, { indentJson: true, otherText })),
  ];
}
