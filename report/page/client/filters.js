// The filter bar. Owner, tool and agent apply to every view; the other filters select the rows of lists.

import { getStatusLabel } from "./components.js";
import { renderLink, renderSelect } from "./controls.js";
import { pageIndex } from "./data.js";
import { appendChildren, createElement, getElement } from "./dom.js";
import { formatCount, formatNumber, joinLabels } from "./format.js";
import { CLEAR_FILTERS, FILTER_PARAMETERS, buildHref, getParameter } from "./router.js";
import { NONE_VALUE, VERDICT_ORDER, getRunTrials, isFailure } from "./trials.js";

const SEARCH_DELAY_MS = 200;

/** The options and values last rendered. Replacing an unchanged select would close its menu during a live update. */
let renderedSelects = "";
/** @type {number | undefined} */
let searchTimer;

/** Add the search box to the filter bar. It is created once, so that it keeps its focus and cursor. */
export function initializeFilters() {
  const placeholder = "Scenarios, reasons, transcripts";
  const searchInput = createElement("input", { id: "search", type: "search", placeholder });
  searchInput.addEventListener("input", () => {
    clearTimeout(searchTimer);
    searchTimer = setTimeout(() => {
      searchTimer = undefined;
      // Replace the history entry, so that the Back button does not undo one character at a time.
      location.replace(buildHref({ q: searchInput.value }));
    }, SEARCH_DELAY_MS);
  });
  const searchLabel = createElement("label", { for: "search" }, "Search");
  getElement("filters").append(
    createElement("span", { id: "filter-selects" }),
    createElement("span", { class: "field", id: "search-field" }, searchLabel, searchInput),
    createElement("span", { class: "caption", id: "match-count", role: "status" }),
  );
}

/**
 * Synchronize the filter bar with the URL.
 * @param {boolean} isList Whether the view lists trials or scenarios.
 * @param {number} matchCount The number of trials that match every filter.
 * @param {number} selectedCount The number of trials of the selected owner, tool and agent.
 */
export function updateFilters(isList, matchCount, selectedCount) {
  const searchInput = /** @type {HTMLInputElement} */ (getElement("search"));
  if (!searchTimer && searchInput.value !== getParameter("q")) searchInput.value = getParameter("q");
  getElement("search-field").hidden = !isList;

  /** @param {string} kind */
  const listNames = (kind) => pageIndex.selections.filter((item) => item.kind === kind).map((item) => item.name);
  /** @type {[string, string, string[]][]} */
  const selects = [
    ["owner", "Owner", listNames("owner")],
    ["tool", "Tool", listNames("tool")],
    ["agent", "Agent", pageIndex.agents],
  ];
  if (isList) {
    const fixAreas = new Set(
      getRunTrials()
        .filter(isFailure)
        .map((trial) => trial.fixArea ?? NONE_VALUE),
    );
    selects.push(["verdict", "Verdict", Object.keys(VERDICT_ORDER)], ["area", "Fix area", [...fixAreas]]);
  }
  const state = JSON.stringify([selects, FILTER_PARAMETERS.map(getParameter)]);
  if (state !== renderedSelects) {
    const fields = selects.map(([parameter, label, values]) => {
      const options = values.toSorted().map((value) => [value, getStatusLabel(value)]);
      return renderSelect(parameter, label, [["", "All"], ...options]);
    });
    getElement("filter-selects").replaceChildren(...fields);
    renderedSelects = state;
  }

  const fixGroup = pageIndex.fix_groups.find((group) => group.id === getParameter("fix"));
  const text = joinLabels(
    getParameter("scenario"),
    getParameter("fix") && (fixGroup ? joinLabels(fixGroup.subject, fixGroup.cause) : "a cause that no trial has"),
    (matchCount < selectedCount ? `${formatNumber(matchCount)} of ` : "") + formatCount(selectedCount, "trial"),
  );
  getElement("match-count").replaceChildren();
  const clearLink = FILTER_PARAMETERS.some(getParameter) && [" · ", renderLink(CLEAR_FILTERS, {}, "Clear")];
  appendChildren(getElement("match-count"), [text, clearLink]);
}
