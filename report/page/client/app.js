// Renders the view that the URL selects, and handles keyboard shortcuts.

/** @import { Child } from "./dom.js" */
/** @import { Trial } from "./trials.js" */
/** @import { ScopeView } from "./types.js" */
import { dataSource, pageIndex } from "./data.js";
import { appendChildren, createElement, getElement, queryElements } from "./dom.js";
import { initializeFilters, updateFilters } from "./filters.js";
import { joinLabels } from "./format.js";
import { buildHref, getParameter, updateParameters } from "./router.js";
import { filterTrials, getSelection, getSelectionKey, listSelectedTrials } from "./trials.js";
import { renderComparisons } from "./views/compare.js";
import { renderCosts } from "./views/costs.js";
import { renderScenarioMatrix, renderTrialList } from "./views/lists.js";
import { renderOverview } from "./views/overview.js";
import { revealInitialStep } from "./views/timeline.js";
import { renderTools } from "./views/tools.js";
import { renderTrends } from "./views/trends.js";
import { renderTrialView } from "./views/trial.js";

/**
 * @typedef {object} ViewContext
 * @property {ScopeView | null} scope The statistics of the selected owner or tool. Null if the page omits them.
 * @property {Trial[]} selectedTrials The trials of the selected owner or tool, and agent.
 * @property {Trial[]} filteredTrials The selected trials that match the list filters.
 */

/** @type {Map<string, (context: ViewContext) => Child[] | Promise<Child[]>>} */
export const VIEW_RENDERERS = new Map(
  Object.entries({
    overview: renderOverview,
    tools: renderTools,
    scenarios: renderScenarioMatrix,
    trials: renderTrialList,
    trends: renderTrends,
    compare: renderComparisons,
    health: renderCosts,
    trial: renderTrialView,
  }),
);
const LIST_VIEWS = ["scenarios", "trials", "trial"];

let renderCount = 0;
let renderedView = "";
let renderedTrialKey = "";
/** The view, trial and step last rendered. The scroll position and focus are reset only when this changes. */
let renderedRoute = "";
/**
 * The last view other than a trial, which is restored when the user returns from a trial.
 * @type {{hash: string, rows: unknown, content: Child[], scrollPosition: number, focus?: Element | null} | undefined}
 */
let savedView;

function getCurrentTab() {
  const view = getParameter("view");
  return queryElements("[data-tab]").some((tab) => tab.dataset.tab === view) ? view : "overview";
}

function toggleTheme() {
  const theme = getParameter("theme");
  const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  updateParameters({ theme: isDark ? "light" : "dark" });
}

/**
 * Apply the theme, show the template sections that belong to `view`, and mark `tab` as current.
 * @param {string} view
 * @param {string} tab
 */
function updateLayout(view, tab) {
  document.documentElement.dataset.theme = getParameter("theme");
  for (const section of queryElements("[data-views]")) {
    section.hidden = !section.dataset.views?.split(" ").includes(view);
  }
  for (const link of queryElements("[data-tab]")) {
    link.ariaCurrent = link.dataset.tab === tab ? "page" : null;
    link.setAttribute("href", buildHref({ view: link.dataset.tab ?? "" }));
  }
  getElement("caveats").replaceChildren(...pageIndex.caveats.map((text) => createElement("p", "notice", `${text}.`)));
}

/**
 * Set the scroll position and focus after navigation.
 * @param {string} view
 * @param {typeof savedView} restoredView
 */
function resetViewport(view, restoredView) {
  const container = getElement("view");
  if (renderedRoute) {
    scrollTo(0, restoredView?.scrollPosition ?? 0);
    if (!document.activeElement?.closest("nav, #view, #filters")) container.focus({ preventScroll: true });
  }
  if (view === "trial") {
    const [currentItem] = queryElements(".trial-list [aria-current]");
    currentItem?.parentElement?.scrollTo(0, currentItem.offsetTop - currentItem.parentElement.clientHeight / 3);
    revealInitialStep(container, getParameter("step"));
  } else if (renderedView === "trial") {
    const row = queryElements("[data-trial]", container).find((link) => link.dataset.trial === renderedTrialKey);
    const target = row ?? restoredView?.focus;
    if (target instanceof HTMLElement) target.focus();
  }
}

/**
 * Load the data of `view` and render its content.
 * @param {string} view
 * @param {Child[] | undefined} restoredContent
 */
async function loadContent(view, restoredContent) {
  const selection = getSelection();
  const { kind, name } = getSelectionKey();
  const agent = getParameter("agent");
  const missingAgent = agent && !pageIndex.agents.includes(agent) && `agent "${agent}"`;
  const missingFilter = name && !selection ? `${kind} "${name}"` : missingAgent;
  if (missingFilter) {
    return {
      content: [createElement("p", "empty", `This run has no result for the ${missingFilter}.`)],
      counts: [0, 0],
    };
  }
  const selectedTrials = listSelectedTrials();
  const [scope, filteredTrials] = await Promise.all([
    dataSource.loadScope(selection, getParameter("against")),
    LIST_VIEWS.includes(view) ? filterTrials(selectedTrials) : selectedTrials,
  ]);
  const content =
    restoredContent ?? (await VIEW_RENDERERS.get(view)?.({ scope, selectedTrials, filteredTrials })) ?? [];
  return { content, counts: [filteredTrials.length, selectedTrials.length] };
}

/** Render the view that the URL selects. */
export async function renderPage() {
  const renderNumber = ++renderCount;
  const { hash } = location;
  const tab = getCurrentTab();
  const view = getParameter("trial") ? "trial" : tab;
  const isRestorable = renderedView === "trial" && savedView?.hash === hash && savedView.rows === pageIndex.trials;
  const restoredView = isRestorable ? savedView : undefined;
  const { content, counts } = await loadContent(view, restoredView?.content).catch((error) => ({
    content: [createElement("p", { class: "empty", role: "alert" }, `This view could not be loaded: ${error.message}`)],
    counts: [0, 0],
  }));
  // Another navigation happened while the content was loading.
  if (renderNumber !== renderCount) return;

  const focus = document.activeElement;
  if (view !== "trial") savedView = restoredView ?? { hash, rows: pageIndex.trials, content, scrollPosition: 0 };
  else if (savedView && renderedView !== "trial") Object.assign(savedView, { scrollPosition: scrollY, focus });

  updateLayout(view, tab);
  updateFilters(LIST_VIEWS.includes(view), counts[0], counts[1]);
  getElement("view").replaceChildren();
  appendChildren(getElement("view"), content);
  if (focus?.id) document.getElementById(focus.id)?.focus({ preventScroll: true });

  const route = joinLabels(view, view === "tools" && getParameter("tool"), getParameter("trial"), getParameter("step"));
  const isTyping = focus instanceof HTMLInputElement;
  if (route !== renderedRoute && !(isTyping && view === renderedView)) resetViewport(view, restoredView);
  renderedView = view;
  renderedTrialKey = getParameter("trial");
  renderedRoute = route;
  document.body.dataset.renderedHash = hash;
}

/**
 * Activate the control whose `data-key` is the pressed key.
 * @param {KeyboardEvent} event
 */
function handleKeyDown(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target instanceof HTMLInputElement) {
    if (event.key !== "Escape" && event.key !== "Enter") return;
    event.preventDefault();
    getElement("view").focus({ preventScroll: true });
  } else if (event.key === "/" && !getElement("filters").hidden) {
    event.preventDefault();
    if (getElement("search-field").hidden) updateParameters({ view: "trials" });
    getElement("search-field").hidden = false;
    getElement("search").focus();
  } else {
    const control = queryElements("[data-key]").find((element) => element.dataset.key === event.key);
    // A focused select would otherwise use the key to choose an option.
    if (control) event.preventDefault();
    control?.click();
  }
}

/** Register the event handlers and render the first view. */
export async function startApp() {
  initializeFilters();
  getElement("theme").addEventListener("click", toggleTheme);
  addEventListener("hashchange", renderPage);
  addEventListener("keydown", handleKeyDown);
  addEventListener("resize", () => {
    if (renderedView === "trends") renderPage();
  });
  await renderPage();
}
