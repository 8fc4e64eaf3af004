// Text formatting. Rates and costs arrive already formatted.

/**
 * Format `value` with thousands separators.
 * @param {number} value
 */
export function formatNumber(value) {
  return value.toLocaleString("en");
}

/**
 * Format `count` with the singular or plural of `noun`.
 * @param {number} count
 * @param {string} noun
 */
export function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Format a duration in milliseconds or, from one second, in seconds.
 * @param {number} milliseconds
 */
export function formatDuration(milliseconds) {
  return milliseconds < 1000 ? `${milliseconds} ms` : `${(milliseconds / 1000).toFixed(1)} s`;
}

/**
 * Join the truthy `labels` with middle dots.
 * @param {(string | null | undefined | false)[]} labels
 */
export function joinLabels(...labels) {
  return labels.filter(Boolean).join(" · ");
}
