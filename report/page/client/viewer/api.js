// Requests to the server of `evals view`. Paths are relative to the run's page, whose URL contains the token.

/**
 * Send a request, and return its JSON response.
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {object | undefined} body If set, it is posted as JSON.
 */
export async function fetchJson(path, query = {}, body = undefined) {
  // The page's own policy, no-referrer, would make some browsers send "Origin: null".
  /** @type {RequestInit} */
  const options = body ? { method: "POST", body: JSON.stringify(body), referrerPolicy: "same-origin" } : {};
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
