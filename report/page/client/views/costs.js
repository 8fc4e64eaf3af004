// The cost, time and repeatability of each agent.

/** @import { ViewContext } from "../app.js" */
/** @import { Column } from "../controls.js" */
/** @import { AgentView } from "../types.js" */
import { renderOmittedScopeMessage } from "../components.js";
import { renderLink, renderTable } from "../controls.js";
import { createElement } from "../dom.js";
import { formatCount, formatNumber } from "../format.js";
import { listSelectedAgents } from "./summary.js";

/** @param {number | null} count */
function formatTokens(count) {
  return count === null ? "not reported" : formatNumber(count);
}

/** @param {ViewContext} context */
export function renderCosts({ scope }) {
  if (!scope) return [renderOmittedScopeMessage()];
  const agents = listSelectedAgents(scope);
  /** @type {Column<AgentView>} */
  const nameColumn = ["Agent", (agent) => createElement("b", "", agent.name), (agent) => agent.name];
  /** @type {Column<AgentView>[]} */
  const columns = [
    nameColumn,
    ["Model cost", (agent) => agent.cost ?? "not reported", undefined, "labeled"],
    ["Tokens in", (agent) => formatTokens(agent.input_tokens), (agent) => agent.input_tokens, "number"],
    ["Tokens out", (agent) => formatTokens(agent.output_tokens), (agent) => agent.output_tokens, "number"],
    ["Median trial", (agent) => agent.median_duration ?? "not reported", undefined, "number"],
    ["", (agent) => agent.slowest_trial && renderLink({ trial: agent.slowest_trial }, {}, "Slowest trial")],
  ];
  if (agents.some((agent) => agent.actor_cost)) {
    columns.splice(2, 0, ["Actor runs", (agent) => agent.actor_cost, undefined, "number"]);
  }
  const retryNote = `Cost and tokens include ${formatCount(scope.retried_count, "retried attempt")} in total.`;

  const repeatCounts = new Set(agents.flatMap((agent) => agent.pass_hat_k.map(([k]) => k)));
  /** @type {Column<AgentView>[]} */
  const repeatColumns = [...repeatCounts].map((k) => [
    `pass^${k}`,
    (agent) => new Map(agent.pass_hat_k).get(k) ?? "too few decided repeats",
    undefined,
    "number",
  ]);
  const repeatSection = [
    createElement("h2", "", "Repeatability"),
    ...renderTable("repeats", [nameColumn, ...repeatColumns], agents),
    createElement("p", "caption", "pass^k is the probability that k repeats of a scenario all pass."),
  ];
  return [
    createElement("h2", "", "Cost and time"),
    ...renderTable("costs", columns, agents),
    scope.retried_count > 0 && createElement("p", "caption", retryNote),
    ...(repeatCounts.size ? repeatSection : []),
  ];
}
