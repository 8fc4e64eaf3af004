// The overview of the selection: its rates, what to fix first, and its subjects by owner.

/** @import { ViewContext } from "../app.js" */
/** @import { Trial } from "../trials.js" */
/** @import { SubjectView } from "../types.js" */
import {
  hasRunHistory,
  renderNoTrialsMessage,
  renderOmittedScopeMessage,
  renderRate,
  renderRunHistory,
  renderRunHistoryLegend,
  renderScenarioName,
  renderToolLink,
  renderTrialLinks,
} from "../components.js";
import { paginateItems, renderLink } from "../controls.js";
import { pageIndex } from "../data.js";
import { createElement } from "../dom.js";
import { getParameter } from "../router.js";
import { NONE_VALUE, groupByScenario } from "../trials.js";
import { renderFixGroups } from "./fixes.js";
import { renderSummary } from "./summary.js";

const OWNER_PAGE_SIZE = 15;
const SUBJECT_PAGE_SIZE = 15;
const SCENARIO_PAGE_SIZE = 30;

/** @param {ViewContext} context */
export function renderOverview({ scope, selectedTrials }) {
  const trialsBySubject = Map.groupBy(selectedTrials, (trial) => trial.subject);
  const subjects = pageIndex.subjects.filter((subject) => trialsBySubject.has(subject));
  const subjectsByOwner = Map.groupBy(subjects, (subject) => subject.owner);

  const list = createElement("div", { id: "subjects" });
  const moreOwnersButton = paginateItems(list, [...subjectsByOwner], OWNER_PAGE_SIZE, ([owner, ownedSubjects]) => {
    const card = createElement("div", "card");
    const moreSubjectsButton = paginateItems(card, ownedSubjects, SUBJECT_PAGE_SIZE, (subject) =>
      renderSubject(subject, trialsBySubject.get(subject) ?? []),
    );
    const ownerLink = renderLink({ owner: owner ?? NONE_VALUE }, {}, owner ?? "No owner");
    return [createElement("h3", "owner", ownerLink), card, moreSubjectsButton];
  });
  return [
    ...(scope ? renderSummary(scope) : [renderOmittedScopeMessage()]),
    renderFixGroups(selectedTrials),
    createElement("h2", "", "Subjects by owner"),
    subjects.length ? list : renderNoTrialsMessage(),
    moreOwnersButton,
    renderRunHistoryLegend(),
  ];
}

/**
 * Render a collapsed row for `subject`. Its scenarios are rendered when it is first expanded.
 * @param {SubjectView} subject
 * @param {Trial[]} trials
 */
function renderSubject(subject, trials) {
  const agent = pageIndex.agents.length > 1 ? getParameter("agent") : "";
  const rate = subject.rates[agent];
  const flakyCount = new Set(trials.map((trial) => trial.scenario).filter((scenario) => scenario.is_flaky)).size;
  const pickedInstead = subject.picked_instead.map(([name, count]) => `${name} ${count}×`).join(", ");
  const name = createElement(
    "span",
    "name",
    createElement("b", "", subject.name ? renderToolLink(subject.name) : "No subject named"),
    flakyCount > 0 && [" ", createElement("span", "badge mixed", `~ ${flakyCount} flaky`)],
    !agent && pickedInstead && createElement("span", "caption block", `picked instead: ${pickedInstead}`),
  );
  const history = hasRunHistory() && renderRunHistory(subject.history);
  const details = createElement(
    "details",
    "subject",
    createElement("summary", "row", name, rate && renderRate(rate), history),
  );
  details.addEventListener("toggle", () => details.append(...renderScenarioList(trials)), { once: true });
  return details;
}

/** @param {Trial[]} trials */
function renderScenarioList(trials) {
  const list = createElement("div", "scenario-list");
  const showMoreButton = paginateItems(list, groupByScenario(trials), SCENARIO_PAGE_SIZE, (group) =>
    createElement(
      "div",
      "row",
      renderScenarioName(group.scenario),
      renderTrialLinks(group.trials),
      hasRunHistory() && renderRunHistory(group.scenario.history),
    ),
  );
  return [list, showMoreButton];
}
