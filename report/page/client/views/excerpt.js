// Truncated trace text, with the judge's quotes highlighted.

/** @import { Excerpt, GradingView } from "../types.js" */
import { createElement } from "../dom.js";
import { formatCount } from "../format.js";

const JSON_TOKEN = /\\.|\[\]|\{\}|["{}[\]]|[,:] ?/g;
const MAX_INDENT_DEPTH = 12;

/**
 * Create a function that indents consecutive fragments of one-line JSON.
 * The text is never parsed, so truncated JSON is supported and large numbers are not rounded.
 * @returns {(fragment: string) => string}
 */
function createJsonIndenter() {
  let depth = 0;
  let isInString = false;
  const createLineBreak = () => `\n${"  ".repeat(Math.max(0, Math.min(depth, MAX_INDENT_DEPTH)))}`;

  /** @param {string} token */
  function formatToken(token) {
    if (token === '"') isInString = !isInString;
    if (isInString || token === '"') return token;
    if (token === "{" || token === "[") {
      depth++;
      return token + createLineBreak();
    }
    if (token === "}" || token === "]") {
      depth--;
      return createLineBreak() + token;
    }
    if (token.startsWith(",")) return `,${createLineBreak()}`;
    return token.startsWith(":") ? ": " : token;
  }

  return (fragment) => fragment.replace(JSON_TOKEN, formatToken);
}

/** @param {Excerpt} excerpt */
function isOneLineJson(excerpt) {
  const [firstPart] = excerpt.flat();
  return typeof firstPart === "string" && /^\[?\{"/.test(firstPart) && !firstPart.trim().includes("\n");
}

/**
 * Get the text of `excerpt`, with an ellipsis for each omitted part.
 * @param {Excerpt} excerpt
 */
export function getExcerptText(excerpt) {
  return excerpt.map((part) => (typeof part === "number" ? "…" : part)).join("");
}

/**
 * Create a function that wraps the lines of a text that `otherText` does not contain.
 * @param {Excerpt} otherText
 */
function createLineMarker(otherText) {
  /** @param {string} line */
  const normalizeLine = (line) => line.trim().replace(/,$/, "");
  const formattedText = (isOneLineJson(otherText) ? createJsonIndenter() : String)(getExcerptText(otherText));
  const otherLines = new Set(formattedText.split("\n").map(normalizeLine)).add("");
  return (/** @type {string} */ text) =>
    text.split(/(?<=\n)/).map((line) => (otherLines.has(normalizeLine(line)) ? line : createElement("ins", "", line)));
}

/**
 * Render the text, cited passages and truncation notices of `excerpt`.
 * @param {Excerpt} excerpt
 * @param {GradingView | null} grading
 * @param {{indentJson?: boolean, otherText?: Excerpt}} options Lines that `otherText` lacks are marked.
 */
export function renderExcerpt(excerpt, grading, { indentJson = false, otherText } = {}) {
  let formatText = indentJson && isOneLineJson(excerpt) ? createJsonIndenter() : String;
  const markLines = otherText ? createLineMarker(otherText) : String;
  return excerpt.flatMap((part) => {
    if (typeof part === "string") return markLines(formatText(part));
    if (Array.isArray(part)) return createElement("mark", "", formatText(part[0]));
    // After omitted text, the indenter cannot know whether it is inside a string.
    formatText = String;
    return renderTruncationNotice(formatCount(part, "character"), grading);
  });
}

/**
 * Render a notice that part of the trace was omitted.
 * @param {string} amount For example, "12 steps".
 * @param {GradingView | null} grading
 */
export function renderTruncationNotice(amount, grading) {
  return createElement("span", "truncation-notice", `${amount} omitted. `, grading && renderFullTraceHint(grading));
}

/**
 * Render the command that prints the full trace and, if it was uploaded, its Langfuse link.
 * @param {GradingView} grading
 */
export function renderFullTraceHint(grading) {
  const langfuseLink = grading.langfuse_url && [
    createElement("a", { href: grading.langfuse_url, rel: "noreferrer", target: "_blank" }, "open it in Langfuse"),
    " or run ",
  ];
  const command = createElement("code", "command", grading.show_command);
  return createElement("span", "", "Full trace: ", langfuseLink, command);
}
