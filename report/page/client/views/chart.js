// The SVG chart of the trends view: a line and a confidence band for each agent, and markers for changes.

/** @import { TrendPointView } from "../types.js" */
import { createElement, createSvgElement, getElement } from "../dom.js";

/**
 * @typedef {object} Scale
 * @property {number} width The width of the chart in pixels.
 * @property {(time: number) => number} toX Converts the start time of a run to pixels.
 * @property {(proportion: number) => number} toY Converts a rate between 0 and 1 to pixels.
 */

export const DAY_MS = 86_400_000;
const HEIGHT = 280;
const MIN_WIDTH = 280;
const MARGIN = { left: 44, right: 12, top: 30, bottom: 42 };
/** The horizontal padding and border of the card around the chart. */
const CARD_INSET = 34;
const MAX_AGENT_OFFSET = 12;
const MAX_DATE_LABELS = 7;
const DATE_LABEL_WIDTH = 90;
const POINT_SYMBOLS = ["●", "■", "▲", "◆", "▼", "✚"];
/** With more lines than this, confidence bands would hide each other. */
const MAX_BANDS = 2;

/**
 * Render the chart with evenly spaced runs, so that runs of one day do not overlap.
 * @param {TrendPointView[]} points
 * @param {string[]} agents
 * @param {string} measure A key of `TrendPointView.rates`.
 */
export function renderChart(points, agents, measure) {
  const times = [...new Set(points.map((point) => point.started_at))].sort((a, b) => a - b);
  const scale = createScale(times);
  const lines = agents.map((agent, agentIndex) => {
    const agentPoints = points.filter((point) => point.agent === agent);
    // Offset each agent slightly, so that equal rates do not hide each other.
    const offset = (agentIndex - (agents.length - 1) / 2) * Math.min(MAX_AGENT_OFFSET, scale.width / times.length / 20);
    return renderLine(agentPoints, agentIndex, measure, { ...scale, toX: (time) => scale.toX(time) + offset });
  });
  return createSvgElement(
    "svg",
    {
      class: agents.length > MAX_BANDS ? "chart without-bands" : "chart",
      viewBox: `0 0 ${scale.width} ${HEIGHT}`,
      role: "img",
      "aria-label": "The rate in each run",
    },
    renderGrid(scale),
    renderTimeLabels(times, scale),
    renderChangeMarkers(points, scale),
    lines,
  );
}

/**
 * Render the legend for a chart of `agents`.
 * @param {string[]} agents
 */
export function renderChartLegend(agents) {
  const entries = agents.map((agent, agentIndex) => {
    const { className, symbol } = getLineStyle(agentIndex);
    return createElement("span", "", createElement("span", className, symbol), ` ${agent}`);
  });
  const bandNote = agents.length > MAX_BANDS ? "Select an agent to see its interval." : "Shaded: 95% interval.";
  const caption = createElement("span", "caption", `${bandNote} Changed: M model, J judge, S scenarios or setup.`);
  return createElement("p", "legend", entries, caption);
}

/** @param {number} agentIndex */
function getLineStyle(agentIndex) {
  const styleIndex = agentIndex % POINT_SYMBOLS.length;
  return { className: `line-${styleIndex}`, symbol: POINT_SYMBOLS[styleIndex] };
}

/**
 * @param {number[]} times The start of each run, ascending.
 * @returns {Scale}
 */
function createScale(times) {
  const width = Math.max(MIN_WIDTH, getElement("view").clientWidth - CARD_INSET);
  const plotWidth = width - MARGIN.left - MARGIN.right;
  const plotHeight = HEIGHT - MARGIN.top - MARGIN.bottom;
  return {
    width,
    toX: (time) => MARGIN.left + ((times.indexOf(time) + 0.5) / times.length) * plotWidth,
    toY: (proportion) => MARGIN.top + (1 - proportion) * plotHeight,
  };
}

/** @param {Scale} scale */
function renderGrid({ width, toY }) {
  return [0, 25, 50, 75, 100].flatMap((percent) => {
    const y = toY(percent / 100);
    return [
      createSvgElement("line", { class: "grid", x1: MARGIN.left, x2: width - MARGIN.right, y1: y, y2: y }),
      createSvgElement("text", { x: MARGIN.left - 8, y: y + 4, "text-anchor": "end" }, `${percent}%`),
    ];
  });
}

/**
 * Label some of the runs with their dates or, if several share a day, with their times too.
 * @param {number[]} times The start of each run, ascending.
 * @param {Scale} scale
 */
function renderTimeLabels(times, { width, toX }) {
  const hasSharedDay = new Set(times.map((time) => Math.floor(time / DAY_MS))).size < times.length;
  const hasSharedMinute = new Set(times.map((time) => Math.floor(time / 60_000))).size < times.length;
  const runsPerLabel = Math.ceil(times.length / Math.min(MAX_DATE_LABELS, Math.floor(width / DATE_LABEL_WIDTH)));
  const labeledTimes = times.filter((_, index) => (times.length - 1 - index) % runsPerLabel === 0);
  return labeledTimes.flatMap((time) => {
    const date = new Date(time);
    const day = date.toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
    const lines = hasSharedDay ? [date.toISOString().slice(11, hasSharedMinute ? 19 : 16), day] : [day];
    return lines.map((text, line) =>
      createSvgElement("text", { class: "time-label", x: toX(time), y: HEIGHT - 22 + 15 * line }, text),
    );
  });
}

/**
 * Render a vertical line at each run in which the model, the judge or the scenarios changed.
 * @param {TrendPointView[]} points
 * @param {Scale} scale
 */
function renderChangeMarkers(points, { toX, toY }) {
  return [...Map.groupBy(points, (point) => point.started_at)].flatMap(([time, runPoints]) => {
    const changes = runPoints.flatMap((point) => point.changes);
    if (!changes.length) return [];
    const initials = [...new Set(changes.map((change) => change.kind[0].toUpperCase()))].join("");
    const x = toX(time);
    return createSvgElement(
      "g",
      { class: "change-marker" },
      createSvgElement("title", {}, [...new Set(changes.map((change) => change.text))].join("\n")),
      createSvgElement("line", { x1: x, x2: x, y1: MARGIN.top - 10, y2: toY(0) }),
      createSvgElement("text", { x, y: MARGIN.top - 14, "text-anchor": "middle" }, initials),
    );
  });
}

/**
 * Render one agent's line, confidence band and point symbols.
 * @param {TrendPointView[]} points
 * @param {number} agentIndex
 * @param {string} measure
 * @param {Scale} scale
 */
function renderLine(points, agentIndex, measure, { toX, toY }) {
  const vertices = points.flatMap((point) => {
    const rate = point.rates[measure];
    if (!rate?.range) return [];
    const [lowerY, y, upperY] = rate.range.map(toY);
    const title = `${point.agent}, ${point.start_label}: ${rate.percent} (${rate.counts}, ${rate.interval})`;
    return { x: toX(point.started_at), y, lowerY, upperY, title };
  });
  const lowerEdge = vertices.map(({ x, lowerY }) => `${x},${lowerY}`);
  const upperEdge = vertices.map(({ x, upperY }) => `${x},${upperY}`);
  const bandPoints = [...lowerEdge, ...upperEdge.toReversed()].join(" ");
  const { className, symbol } = getLineStyle(agentIndex);
  return createSvgElement(
    "g",
    { class: className },
    createSvgElement("polygon", { class: vertices.length === 1 && "single-point", points: bandPoints }),
    createSvgElement("polyline", { points: vertices.map(({ x, y }) => `${x},${y}`).join(" ") }),
    vertices.map(({ x, y, title }) =>
      createSvgElement("text", { class: "point", x, y }, symbol, createSvgElement("title", {}, title)),
    ),
  );
}
