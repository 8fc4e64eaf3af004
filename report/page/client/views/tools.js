// The list of tools, and the page of one tool.

/** @import { ViewContext } from "../app.js" */
/** @import { Column } from "../controls.js" */
/** @import { ScopeView, SelectionView, ToolUsageView, ToolView } from "../types.js" */
import { renderOmittedScopeMessage, renderRate, renderTextChange, renderToolLink } from "../components.js";
import { renderLink, renderTable } from "../controls.js";
import { pageIndex } from "../data.js";
import { createElement } from "../dom.js";
import { formatCount, formatNumber, joinLabels } from "../format.js";
import { getParameter } from "../router.js";
import { getSelection } from "../trials.js";
import { renderFixGroups } from "./fixes.js";
import { listSelectedAgents, renderSummary } from "./summary.js";
import { renderTrendChart } from "./trends.js";

/** @param {ViewContext} context */
export function renderTools(context) {
  const selection = getSelection();
  if (selection?.kind === "tool") return renderToolPage(selection, context);
  const { scope } = context;
  if (!scope) return [renderOmittedScopeMessage()];
  const usages = listToolUsages(scope);
  const table = usages.length ? renderUsageTable(usages) : [createElement("p", "empty", "No tool call was recorded.")];
  return [createElement("h2", "", "Tools"), ...table, ...renderInjectedFaults(scope)];
}

/** @param {ScopeView} scope */
function listToolUsages(scope) {
  return new Map(Object.entries(scope.tools)).get(pageIndex.agents.length > 1 ? getParameter("agent") : "") ?? [];
}

/** @param {ToolUsageView} usage */
function renderSampleErrors(usage) {
  const links = usage.samples.map(([message, trial]) => renderLink({ trial }, {}, message));
  return links.length > 0 && createElement("span", "samples", links);
}

/** @param {ToolUsageView[]} usages */
function renderUsageTable(usages) {
  const definitions = new Map(pageIndex.tools.map((tool) => [tool.name, tool]));
  const pageNames = new Map(pageIndex.selections.map((selection) => [selection.tool_name, selection.name]));
  /** @param {ToolUsageView} usage */
  const renderName = ({ name }) => {
    const findingCount = definitions.get(name)?.findings.length ?? 0;
    const badge = findingCount > 0 && [" ", createElement("span", "badge warn", formatCount(findingCount, "finding"))];
    return createElement("span", "strong", renderToolLink(pageNames.get(name) ?? name, name), badge);
  };
  /** @type {Column<ToolUsageView>[]} */
  const columns = [
    ["Tool", renderName, (usage) => usage.name],
    ["Trials", (usage) => formatNumber(usage.trial_count), (usage) => usage.trial_count, "number"],
    ["Calls", (usage) => formatNumber(usage.call_count), (usage) => usage.call_count, "number"],
    [
      "Error rate",
      (usage) =>
        usage.error_rate ? renderRate(usage.error_rate) : createElement("span", "badge warn", "never called"),
      (usage) => usage.error_rate?.range?.[1],
      "labeled",
    ],
  ];
  if (pageIndex.tools.some((tool) => tool.token_count)) {
    /** @param {ToolUsageView} usage */
    const getTokenCount = (usage) => definitions.get(usage.name)?.token_count;
    columns.push(["Definition tokens", (usage) => getTokenCount(usage)?.toLocaleString("en"), getTokenCount, "number"]);
  }
  if (usages.some((usage) => usage.samples.length)) columns.push(["Sample errors", renderSampleErrors]);
  return renderTable("tools", columns, usages);
}

/** @param {ScopeView} scope */
function renderInjectedFaults(scope) {
  const rows = listSelectedAgents(scope).flatMap(({ name, faults, untriggered_fault_count: untriggeredCount }) => {
    const agentRows = faults.map(([kind, rate]) => ({ name, kind, result: renderRate(rate) }));
    const result = createElement(
      "span",
      "caption",
      `${formatCount(untriggeredCount, "trial")} made no call that triggers a fault`,
    );
    return untriggeredCount ? [...agentRows, { name, kind: "none injected", result }] : agentRows;
  });
  if (!rows.length) return [];
  /** @type {Column<(typeof rows)[number]>[]} */
  const columns = [
    ["Agent", (row) => row.name, (row) => row.name],
    ["Fault", (row) => row.kind, (row) => row.kind],
    ["Trials that passed despite it", (row) => row.result],
  ];
  const note = createElement("p", "caption", "Calls with an injected fault are excluded from the tools' error rates.");
  return [createElement("h2", "", "Injected faults"), ...renderTable("faults", columns, rows), note];
}

/**
 * @param {SelectionView} selection
 * @param {ViewContext} context
 */
function renderToolPage(selection, { scope, selectedTrials }) {
  const definition = pageIndex.tools.find((tool) => tool.name === selection.tool_name);
  const usages = scope ? listToolUsages(scope) : [];
  const usage = usages.find((item) => item.name === selection.tool_name);
  const subject = pageIndex.subjects.find((item) => item.name === selection.name);
  const subtitle = joinLabels(
    subject?.owner && `owner ${subject.owner}`,
    definition && `server ${definition.server}`,
    !subject && selectedTrials.length > 0 && "No scenario tests this tool. These are the scenarios that called it",
  );
  const title = createElement(
    "div",
    "controls section-title",
    createElement("h2", "", selection.name),
    createElement("span", "caption", subtitle),
    renderLink({ tool: "" }, {}, "All tools"),
  );
  const definitionSection = definition ? renderDefinition(definition, usage) : [];
  if (!selectedTrials.length) {
    return [title, createElement("p", "empty", "No trial tested or called this tool."), ...definitionSection];
  }
  if (!scope) return [title, renderOmittedScopeMessage(), renderFixGroups(selectedTrials), ...definitionSection];
  return [
    title,
    ...renderSummary(scope),
    renderFixGroups(selectedTrials),
    ...definitionSection,
    ...(usages.length ? [createElement("h2", "", "Calls in these scenarios"), ...renderUsageTable(usages)] : []),
    ...renderInjectedFaults(scope),
    createElement("h2", "", "Trend"),
    ...renderTrendChart(scope).content,
  ];
}

/**
 * @param {ToolView} tool
 * @param {ToolUsageView | undefined} usage
 */
function renderDefinition(tool, usage) {
  const errorCounts = new Map(usage?.parameter_errors);
  const declaredNames = new Set(tool.parameters.map(([name]) => name));
  /** @type {ToolView["parameters"]} */
  const undeclared = [...errorCounts.keys()]
    .filter((name) => !declaredNames.has(name))
    .map((name) => [name, "not in the schema", false, ""]);
  const parameters = [...tool.parameters, ...undeclared];
  /** @type {Column<(typeof parameters)[number]>[]} */
  const columns = [
    ["Parameter", ([name]) => createElement("code", "strong", name), ([name]) => name],
    ["Type", ([, type, isRequired]) => createElement("span", "caption", joinLabels(type, isRequired && "required"))],
    ["Description", ([, , , description]) => description || createElement("span", "caption", "none")],
    [
      "Failed trials",
      ([name]) => formatNumber(errorCounts.get(name) ?? 0),
      ([name]) => errorCounts.get(name),
      "number",
    ],
  ];
  const tokenNote =
    tool.token_count !== null && `Adds about ${formatCount(tool.token_count, "token")} to each model request.`;
  return [
    createElement("h2", "", "Definition"),
    createElement(
      "div",
      { class: "card padded stack", id: "definition" },
      createElement("div", "prose", tool.description || "This tool has no description."),
      tokenNote && createElement("p", "caption", tokenNote),
      tool.findings.map(([problem, fix]) =>
        createElement("p", "notice", problem, createElement("span", "caption block", fix)),
      ),
      tool.changes.map(renderTextChange),
    ),
    ...(parameters.length ? renderTable("parameters", columns, parameters) : []),
  ];
}
