// All UI state is stored in the URL fragment, so that any view can be shared as a link.

/** @typedef {Record<string, string>} ParameterUpdate URL parameters to set. An empty value removes the parameter. */

/** @type {ParameterUpdate} */
export const CLEAR_LIST_FILTERS = { q: "", verdict: "", area: "", scenario: "", fix: "" };
export const FILTER_PARAMETERS = ["owner", "tool", "agent", ...Object.keys(CLEAR_LIST_FILTERS)];
/** @type {ParameterUpdate} */
export const CLEAR_FILTERS = Object.fromEntries(FILTER_PARAMETERS.map((name) => [name, ""]));
/** @type {ParameterUpdate} */
export const CLEAR_TRIAL = { trial: "", beside: "", step: "" };

/**
 * Get the value of a URL parameter, or "" if it is not set.
 * @param {string} name
 */
export function getParameter(name) {
  return new URLSearchParams(location.hash.slice(1)).get(name) ?? "";
}

/**
 * Get the parameters that `update` resets because they apply only to the current view or trial.
 * @param {ParameterUpdate} update
 */
function getImpliedUpdate(update) {
  return {
    ...(("view" in update || "trial" in update) && CLEAR_TRIAL),
    ...("view" in update && { scenario: "", fix: "", position: "", offset: "" }),
    // Statistics exist for an owner or for a tool, not for their intersection.
    ...(update.owner && { tool: "" }),
    ...(update.tool && { owner: "" }),
  };
}

/**
 * Build the URL fragment that results from applying `update` to the current one.
 * @param {ParameterUpdate} update
 */
export function buildHref(update) {
  const parameters = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries({ ...getImpliedUpdate(update), ...update })) {
    if (value) parameters.set(name, value);
    else parameters.delete(name);
  }
  return `#${parameters}`;
}

/**
 * Apply `update` to the URL, which adds a history entry and renders the page again.
 * @param {ParameterUpdate} update
 */
export function updateParameters(update) {
  location.hash = buildHref(update);
}
