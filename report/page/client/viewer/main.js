// The entry point of `evals view`: the report's client, with data from the server and three more views.

import { VIEW_RENDERERS, startApp } from "../app.js";
import { dataSource, pageIndex } from "../data.js";
import { getTrialKey } from "../trials.js";
import { fetchJson } from "./api.js";
import { renderLabelTask } from "./labels.js";
import { followRun } from "./live.js";
import { renderRunList } from "./runs.js";

/** @type {Map<string, Set<string>>} */
const searchResults = new Map();

dataSource.loadScope = (selection, against) =>
  fetchJson("scope", { kind: selection?.kind ?? "", name: selection?.name ?? "", against });
dataSource.loadTrial = (trial) => fetchJson("trial", { key: getTrialKey(trial) });
dataSource.searchTrials = async (term) => {
  const cacheKey = `${pageIndex.revision} ${term}`;
  const keys = searchResults.get(cacheKey) ?? new Set(await fetchJson("search", { term }));
  searchResults.set(cacheKey, keys);
  return (trial) => keys.has(getTrialKey(trial));
};
VIEW_RENDERERS.set("runs", renderRunList).set("label", renderLabelTask);

await startApp();
followRun();
