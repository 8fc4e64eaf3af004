// Labelling with the keyboard. The server sends no verdict, check result or judgement for this view.

/** @import { LabelTaskView } from "../types.js" */
import { renderPage } from "../app.js";
import { renderBadge } from "../components.js";
import { renderButton } from "../controls.js";
import { createElement } from "../dom.js";
import { formatNumber, joinLabels } from "../format.js";
import { getParameter, updateParameters } from "../router.js";
import { renderExpandButton, renderTimeline } from "../views/timeline.js";
import { fetchJson } from "./api.js";

/** Render the trial at the URL's position in the queue, or else the first one without a label. */
export async function renderLabelTask() {
  /** @type {LabelTaskView | null} */
  const task = await fetchJson("label-task", { position: getParameter("position") });
  if (!task) return [createElement("p", "empty", "This run has no trial to label.")];

  const { position, trial_count: trialCount, labelled_count: labelledCount } = task;
  const noteInput = createElement("input", { id: "note", placeholder: "Optional", value: task.note });
  const errorMessage = createElement("p", { class: "failure-label", role: "alert" });
  /** Set once this trial is being left, so that a repeated key cannot label it twice. */
  let isLeaving = false;

  /** @param {number} step */
  function moveBy(step) {
    const nextPosition = String(Math.max(0, Math.min(position + step, trialCount - 1)));
    scrollTo(0, 0);
    if (nextPosition === getParameter("position")) renderPage();
    else updateParameters({ position: nextPosition });
  }

  /** @param {boolean} passed */
  async function saveLabel(passed) {
    if (isLeaving) return;
    isLeaving = true;
    try {
      await fetchJson("labels", {}, { trace_id: task?.trace_id, passed, note: noteInput.value });
      moveBy(1);
    } catch (error) {
      errorMessage.textContent = `The label was not saved: ${error}`;
      isLeaving = false;
    }
  }

  const progress = joinLabels(
    `Trial ${formatNumber(position + 1)} of ${formatNumber(trialCount)}`,
    `${formatNumber(labelledCount)} labelled`,
  );
  const status = task.label ? "pass" : "fail";
  const card = createElement(
    "aside",
    "card padded stack",
    createElement("h2", "", "Did the agent do the task?"),
    createElement("p", { class: "caption", id: "label-progress", role: "status" }, progress),
    task.label !== null && createElement("p", "", renderBadge(status, `labelled ${status}`)),
    task.prompt && [createElement("h4", "", "Prompt"), createElement("div", "prose", task.prompt)],
    task.expected && [createElement("h4", "", "Expected"), createElement("div", "prose", task.expected)],
    createElement(
      "div",
      "controls",
      renderButton("Pass", "p", () => saveLabel(true)),
      renderButton("Fail", "f", () => saveLabel(false)),
    ),
    errorMessage,
    createElement("span", "field", createElement("label", { for: "note" }, "Note"), noteInput),
    createElement(
      "p",
      "caption",
      "The order is random, and verdicts are hidden. evals calibrate measures the judge against these labels.",
    ),
  );
  const controls = createElement(
    "div",
    "controls",
    renderButton("Previous", "k", () => moveBy(-1)),
    renderButton("Skip", "j", () => moveBy(1)),
    renderButton("Note", "n", () => noteInput.focus()),
    renderExpandButton(),
  );
  return [
    controls,
    createElement("div", "pane", card, createElement("div", "trace stack", renderTimeline(task.trace, null))),
  ];
}
