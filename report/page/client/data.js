// Loads the data embedded in the page. `evals view` replaces `dataSource` with requests to its server.

/** @import { Trial } from "./trials.js" */
/** @import { GradingView, PageIndex, ScopeView, SelectionView, TraceErrorView, TraceView } from "./types.js" */
import { getElement, queryElements } from "./dom.js";

/**
 * @typedef {object} DataSource A null result means that the page's size limit excluded the data.
 * @property {(selection: SelectionView | undefined, comparedRunId: string) => Promise<ScopeView | null>} loadScope
 * @property {(trial: Trial) => Promise<[GradingView | null, TraceView | TraceErrorView | null]>} loadTrial
 * @property {(term: string) => Promise<(trial: Trial) => boolean>} searchTrials Searches reasons and transcripts.
 */

/** The keys of a grading or trace that contain text which the page displays. */
const SEARCHED_KEYS = [
  ...["diagnosis", "reasons", "checks", "reason", "judgement", "suggestion", "citations", "claim"],
  ...["steps", "name", "texts", "text", "thinking", "input", "output", "logs", "notes"],
];
/** @type {Map<HTMLElement, Promise<Map<number, any>>>} */
const decodedChunks = new Map();
/** @type {Promise<Map<number, string>> | undefined} */
let searchTexts;

/**
 * Decode the base64-encoded, deflate-compressed JSON in `element`.
 * @param {HTMLElement} element
 */
function decodeElement(element) {
  const binary = atob(element.textContent ?? "");
  const bytes = new Uint8Array(binary.length);
  for (let offset = 0; offset < binary.length; offset++) bytes[offset] = binary.charCodeAt(offset);
  return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate"))).json();
}

/** @type {PageIndex} */
export const pageIndex = await decodeElement(getElement("index"));

/**
 * Decode the entries of `chunk`, keyed by index.
 * @param {HTMLElement} chunk
 */
function decodeChunk(chunk) {
  const indexes = (chunk.dataset.indexes ?? "").split(" ").map(Number);
  const entries =
    decodedChunks.get(chunk) ??
    decodeElement(chunk).then((values) => new Map(indexes.map((index, position) => [index, values[position]])));
  decodedChunks.set(chunk, entries);
  return entries;
}

/**
 * @param {"scope" | "grading" | "trace"} kind
 * @param {number} index
 */
async function loadChunkEntry(kind, index) {
  const [chunk] = queryElements(`[data-chunk="${kind}"][data-indexes~="${index}"]`);
  return chunk ? (await decodeChunk(chunk)).get(index) : null;
}

/**
 * Concatenate the displayed text in `value`.
 * @param {any} value
 * @returns {string}
 */
function extractText(value) {
  if (typeof value === "string") return value;
  if (Array.isArray(value)) return value.map(extractText).join("");
  if (!value || typeof value !== "object") return "";
  return SEARCHED_KEYS.map((key) => (key in value ? `\n${extractText(value[key])}` : "")).join("");
}

/** Return the lowercase text of each embedded grading and trace, keyed by trial index. */
async function buildSearchTexts() {
  /** @type {Map<number, string>} */
  const texts = new Map();
  const chunks = queryElements('[data-chunk="grading"], [data-chunk="trace"]');
  for (const entries of await Promise.all(chunks.map(decodeChunk))) {
    for (const [index, view] of entries) texts.set(index, (texts.get(index) ?? "") + extractText(view).toLowerCase());
  }
  return texts;
}

/** @type {DataSource} */
export const dataSource = {
  loadScope: (selection) => loadChunkEntry("scope", selection?.scope_index ?? 0),
  loadTrial: ({ index }) => Promise.all([loadChunkEntry("grading", index), loadChunkEntry("trace", index)]),
  async searchTrials(term) {
    const texts = await (searchTexts ??= buildSearchTexts());
    return (trial) => texts.get(trial.index)?.includes(term) ?? false;
  },
};

/** Return whether the page contains any trace. The published form does not. */
export function hasTraces() {
  return queryElements('[data-chunk="trace"]').length > 0;
}
