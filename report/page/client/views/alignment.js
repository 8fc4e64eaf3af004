// Two traces side by side, with calls to the same tool on the same row.

/** @import { GradingView, StepView, TraceView } from "../types.js" */
import { createElement } from "../dom.js";
import { getExcerptText } from "./excerpt.js";
import { renderLogs, renderStep } from "./timeline.js";

/** @typedef {StepView | number | undefined} Cell A step, a count of omitted steps, or an empty cell. */

/** Longer traces are aligned by index, because the table of scores would be too large. */
const MAX_SCORE_COUNT = 4_000_000;

/**
 * Get the keys by which `step` is matched: its kind and name, and its input.
 * @param {StepView | number} step
 */
function getMatchKeys(step) {
  if (typeof step === "number") return { name: "", input: "", weight: 0 };
  const input = getExcerptText(step.texts.input ?? []);
  return { name: `${step.kind} ${step.name}`, input, weight: step.kind === "turn" ? 1 : 10 };
}

/**
 * Pair the steps of two traces by their weighted longest common subsequence. Equal inputs break ties.
 * @param {TraceView["steps"]} left
 * @param {TraceView["steps"]} right
 * @returns {[Cell, Cell][]}
 */
function alignSteps(left, right) {
  if (left.length * right.length > MAX_SCORE_COUNT) {
    return Array.from({ length: Math.max(left.length, right.length) }, (_, index) => [left[index], right[index]]);
  }
  const [leftKeys, rightKeys] = [left, right].map((steps) => steps.map(getMatchKeys));
  const scores = Array.from({ length: left.length + 1 }, () => new Uint32Array(right.length + 1));
  /** @type {(row: number, column: number) => number} */
  const scorePair = (row, column) => {
    const [a, b] = [leftKeys[row], rightKeys[column]];
    return a?.name === b?.name ? a.weight + Number(a.input === b.input) + scores[row + 1][column + 1] : -1;
  };
  for (let row = left.length - 1; row >= 0; row--) {
    for (let column = right.length - 1; column >= 0; column--) {
      scores[row][column] = Math.max(scorePair(row, column), scores[row + 1][column], scores[row][column + 1]);
    }
  }
  /** @type {[Cell, Cell][]} */
  const pairs = [];
  for (let row = 0, column = 0; row < left.length || column < right.length;) {
    const score = scores[row][column];
    if (scorePair(row, column) === score) pairs.push([left[row++], right[column++]]);
    else if (scores[row + 1]?.[column] === score) pairs.push([left[row++], undefined]);
    else pairs.push([undefined, right[column++]]);
  }
  return pairs;
}

/**
 * Render two traces as rows of aligned steps.
 * @param {{trace: TraceView, grading: GradingView | null}[]} sides
 */
export function renderAlignedTraces(sides) {
  const rows = alignSteps(sides[0].trace.steps, sides[1].trace.steps).map((pair) => {
    const cells = pair.map((step, side) => {
      if (step === undefined) return createElement("div", "empty-cell");
      const otherStep = pair[1 - side];
      const element = renderStep(step, sides[side].grading, typeof otherStep === "object" ? otherStep : undefined);
      if (otherStep === undefined && typeof step === "object" && step.kind === "call") {
        element.lastElementChild?.prepend(createElement("p", "divergence", "Only in this trial"));
      }
      return element;
    });
    return createElement("div", "aligned-row", cells);
  });
  const logs = sides.map(({ trace, grading }) => createElement("div", "stack", renderLogs(trace, grading)));
  return createElement("div", "trace", rows, createElement("div", "aligned-row", logs));
}
