// "Fix first": the failures of the selection, grouped by cause.

/** @import { Trial } from "../trials.js" */
/** @import { FixGroupView } from "../types.js" */
import { renderToolLink, renderTrialLink } from "../components.js";
import { paginateItems, renderLink } from "../controls.js";
import { pageIndex } from "../data.js";
import { createElement } from "../dom.js";
import { formatCount } from "../format.js";
import { CLEAR_LIST_FILTERS, getParameter } from "../router.js";
import { getSelection, getVariantName, isFailure } from "../trials.js";

const PAGE_SIZE = 5;

/**
 * Render a card for each fix group that contains one of `trials`.
 * @param {Trial[]} trials
 */
export function renderFixGroups(trials) {
  const selection = getSelection();
  const selectedIds = selection && new Set(selection.fix_group_ids);
  const trialsByGroup = Map.groupBy(trials.filter(isFailure), (trial) => trial.fixGroup);
  const groups = pageIndex.fix_groups.filter(
    (group) => trialsByGroup.has(group) && (selectedIds?.has(group.id) ?? true),
  );
  const list = createElement("ol");
  const showMoreButton = paginateItems(list, groups, PAGE_SIZE, (group) =>
    renderFixGroup(group, groups.indexOf(group) + 1, trialsByGroup.get(group) ?? []),
  );

  const ungroupedCount = trialsByGroup.get(undefined)?.length ?? 0;
  const inconclusiveCount = trials.filter((trial) => trial.verdict === "inconclusive").length;
  const inconclusiveLink = renderLink(
    { ...CLEAR_LIST_FILTERS, view: "trials", verdict: "inconclusive" },
    {},
    formatCount(inconclusiveCount, "inconclusive trial"),
  );
  let emptyMessage = trials.length > inconclusiveCount ? "No decided trial failed." : "No trial was decided yet.";
  if (trialsByGroup.size) emptyMessage = "No listed cause belongs to this selection. Its failures are under Trials.";
  if (getVariantName(getParameter("agent"))) emptyMessage = "Causes exclude variants. Their failures are under Trials.";
  return createElement(
    "section",
    { id: "fixes" },
    createElement("h2", "", "Fix first"),
    groups.length ? [list, showMoreButton] : createElement("p", "empty", emptyMessage),
    groups.length > 0 &&
      ungroupedCount > 0 &&
      createElement("p", "caption", `Not listed: ${formatCount(ungroupedCount, "failure")} in smaller groups.`),
    inconclusiveCount > 0 &&
      createElement("p", "caption", inconclusiveLink, " could not be measured, so nobody is charged."),
  );
}

/**
 * @param {FixGroupView} group
 * @param {number} rank
 * @param {Trial[]} trials The selected trials in `group`.
 */
function renderFixGroup(group, rank, trials) {
  const scenarioCount = new Set(trials.map((trial) => trial.scenario)).size;
  const countLabel = `${formatCount(trials.length, "failure")} in ${formatCount(scenarioCount, "scenario")}`;
  const injectedCount = trials.filter((trial) => trial.injected).length;
  const summary = createElement(
    "div",
    "fix-summary",
    createElement("h3", "", group.subject ? renderToolLink(group.subject) : "No subject named"),
    createElement("p", "", createElement("span", "badge fail", group.cause)),
    createElement("p", "", renderLink({ ...CLEAR_LIST_FILTERS, view: "trials", fix: group.id }, {}, countLabel)),
    [
      [group.fix_owner && `For ${group.fix_owner}`, group.fix_area].filter(Boolean).join(" · "),
      group.only_agents.length > 0 && `Only with ${group.only_agents.join(", ")}`,
      injectedCount > 0 && `${injectedCount} after an injected fault`,
    ].map((text) => text && createElement("p", "caption", text)),
  );
  const evidence = group.evidence.flatMap(([label, text]) => [
    createElement("dt", "", label),
    createElement("dd", "", text),
  ]);
  const quotes = group.quotes.map(([quote, claim, trial, step]) => {
    const link = renderLink({ trial, step }, {}, "See it in the trial");
    return createElement("blockquote", "", createElement("q", "", quote), ` ${claim} `, link);
  });
  const details = createElement(
    "div",
    "fix-details",
    createElement("p", "strong", group.headline),
    evidence.length > 0 && createElement("dl", "evidence", evidence),
    createElement("p", "suggestion", createElement("b", "", "Fix"), " ", group.suggestion ?? group.advice),
    quotes.length ? quotes : createElement("p", "", renderTrialLink(trials[0], {}, "Open an example")),
  );
  return createElement("li", "card fix-group", createElement("span", "rank", String(rank)), summary, details);
}
