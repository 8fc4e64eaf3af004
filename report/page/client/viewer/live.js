// Polls the server, shows the running trials, and updates the page when the run gains a result.

/** @import { RunStatusView, RunningTrialView } from "../types.js" */
import { renderPage } from "../app.js";
import { pageIndex } from "../data.js";
import { createElement, getElement } from "../dom.js";
import { formatCount, joinLabels } from "../format.js";
import { getParameter } from "../router.js";
import { renderStep } from "../views/timeline.js";
import { fetchJson } from "./api.js";

const POLL_INTERVAL_MS = 300;
const MAX_EXPANDED_TRIALS = 2;

/**
 * The card of each running trial, by label. Cards are updated in place, so that expanded steps stay expanded.
 * @type {Map<string, {card: HTMLElement, caption: HTMLElement, list: HTMLElement, stepJson: string[]}>}
 */
const cards = new Map();

/** @param {RunningTrialView} trial */
function updateCard({ label, started_at: startedAt, trace }) {
  let entry = cards.get(label);
  if (!entry) {
    const caption = createElement("span", "caption");
    const list = createElement("div", "steps");
    const summary = createElement(
      "summary",
      "",
      createElement("span", "badge running", "running"),
      ` ${label} `,
      caption,
    );
    const card = createElement(
      "details",
      { class: "card running-trial", open: cards.size < MAX_EXPANDED_TRIALS },
      summary,
      list,
    );
    entry = { card, caption, list, stepJson: [] };
    cards.set(label, entry);
    getElement("running").append(card);
  }
  const { caption, list, stepJson } = entry;
  const seconds = Math.max(0, Math.round((Date.now() - startedAt) / 1000));
  caption.textContent = joinLabels(`${seconds} s`, formatCount(trace.steps.length, "step"));
  trace.steps.forEach((step, index) => {
    if (typeof step !== "number" && step.error === "never finished")
      Object.assign(step, { error: null, warning: "running" });
    const json = JSON.stringify(step);
    if (stepJson[index] === json) return;
    stepJson[index] = json;
    if (list.children[index]) list.children[index].replaceWith(renderStep(step, null));
    else list.append(renderStep(step, null));
  });
  while (list.children.length > trace.steps.length) list.lastElementChild?.remove();
  stepJson.length = trace.steps.length;
}

/** @param {RunningTrialView[]} trials */
function updateRunningTrials(trials) {
  const labels = new Set(trials.map((trial) => trial.label));
  for (const [label, { card }] of cards) {
    if (labels.has(label)) continue;
    card.remove();
    cards.delete(label);
  }
  trials.forEach(updateCard);
}

/** Poll the run's status for as long as the page is open. */
export async function followRun() {
  const notice = createElement("p", "notice", "The connection was lost. Run evals view again, and open its new URL.");
  while (true) {
    try {
      /** @type {RunStatusView} */
      const status = await fetchJson("status");
      notice.remove();
      updateRunningTrials(status.running ?? []);
      if (status.revision !== pageIndex.revision) {
        Object.assign(pageIndex, await fetchJson("index"));
        // Rendering again would discard the reader's position in a trace.
        if (!getParameter("trial") && getParameter("view") !== "label") await renderPage();
      }
    } catch {
      getElement("running").before(notice);
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    while (document.hidden)
      await new Promise((resolve) => addEventListener("visibilitychange", resolve, { once: true }));
  }
}
