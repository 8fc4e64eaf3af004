// Generic controls: links and selects that update the URL, and paginated lists.

/** @import { Attributes, Child } from "./dom.js" */
/** @import { ParameterUpdate } from "./router.js" */
import { createElement } from "./dom.js";
import { formatNumber } from "./format.js";
import { buildHref, getParameter, updateParameters } from "./router.js";

/**
 * @template Row
 * @typedef {[
 *   heading: string,
 *   renderCell: (row: Row) => Child,
 *   getSortKey?: (row: Row) => string | number | null | undefined,
 *   className?: "number" | "labeled",
 * ]} Column
 */

const TABLE_PAGE_SIZE = 100;
const COPIED_MESSAGE_MS = 1500;
/** @type {Map<string, {heading: string, sign: number}>} */
const sortOrders = new Map();
const collator = new Intl.Collator("en", { numeric: true });

/**
 * Render a link that applies `update` to the URL.
 * @param {ParameterUpdate} update
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function renderLink(update, attributes, ...children) {
  return createElement("a", { href: buildHref(update), ...attributes }, ...children);
}

/**
 * Render a labeled select that is bound to a URL parameter.
 * @param {string} parameter
 * @param {string} label
 * @param {string[][]} options Pairs of value and text.
 * @param {string} selectedValue Added to the options if it is not among them.
 */
export function renderSelect(parameter, label, options, selectedValue = getParameter(parameter)) {
  const isListed = options.some(([value]) => value === selectedValue);
  const allOptions = isListed ? options : [...options, [selectedValue, selectedValue]];
  const select = createElement(
    "select",
    { id: `select-${parameter}` },
    allOptions.map(([value, text]) => createElement("option", { value, selected: value === selectedValue }, text)),
  );
  select.addEventListener("change", () => updateParameters({ [parameter]: select.value }));
  return createElement("span", "field", createElement("label", { for: select.id }, label), select);
}

/**
 * Render a button that shows its keyboard shortcut.
 * @param {string} label
 * @param {string} key
 * @param {() => void} handleClick
 */
export function renderButton(label, key, handleClick) {
  const hint = createElement("kbd", "", key === "Escape" ? "Esc" : key);
  const button = createElement("button", { type: "button", "data-key": key }, `${label} `, hint);
  button.addEventListener("click", handleClick);
  return button;
}

/**
 * Render a button that copies `text`.
 * @param {string} name What the text is, for screen readers.
 * @param {string} text
 */
export function renderCopyButton(name, text) {
  const attributes = { type: "button", class: "link-button copy", "aria-label": `Copy ${name.toLowerCase()}` };
  const button = createElement("button", attributes, "Copy");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      button.textContent = "The browser denied clipboard access";
    }
    setTimeout(() => (button.textContent = "Copy"), COPIED_MESSAGE_MS);
  });
  return button;
}

/**
 * Render a row of links that are bound to a URL parameter.
 * @param {string} parameter
 * @param {string[][]} options Pairs of value and text.
 * @param {string} selectedValue
 */
export function renderSegmentedControl(parameter, options, selectedValue) {
  const links = options.map(([value, text]) => {
    const attributes = { id: `${parameter}-${value}`, "aria-current": value === selectedValue && "true" };
    return renderLink({ [parameter]: value }, attributes, text);
  });
  return createElement("span", "segmented-control", links);
}

/**
 * Append `items` to `container` one page at a time, so that rendering time does not grow with the run.
 * @template Item
 * @param {HTMLElement} container
 * @param {Item[]} items
 * @param {number} pageSize
 * @param {(item: Item) => Node | Node[]} renderItem
 * @returns The "Show more" button.
 */
export function paginateItems(container, items, pageSize, renderItem) {
  const button = createElement("button", { type: "button", class: "show-more" });
  let renderedCount = 0;
  const renderNextPage = () => {
    container.append(...items.slice(renderedCount, renderedCount + pageSize).flatMap(renderItem));
    renderedCount += pageSize;
    button.textContent = `Show more (${formatNumber(items.length - renderedCount)} left)`;
    button.hidden = renderedCount >= items.length;
  };
  button.addEventListener("click", renderNextPage);
  renderNextPage();
  return button;
}

/**
 * Return `rows` in the order that the user chose for the table `tableId`.
 * @template Row
 * @param {string} tableId
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 */
export function sortRows(tableId, columns, rows) {
  const order = sortOrders.get(tableId);
  const getSortKey = columns.find(([heading]) => heading === order?.heading)?.[2];
  if (!order || !getSortKey) return rows;
  return rows.toSorted((rowA, rowB) => {
    const [a, b] = [getSortKey(rowA) ?? -1, getSortKey(rowB) ?? -1];
    const isNumeric = typeof a === "number" && typeof b === "number";
    return order.sign * (isNumeric ? a - b : collator.compare(String(a), String(b)));
  });
}

/**
 * Render a sortable, paginated table.
 * @template Row
 * @param {string} tableId The key under which its sort order is remembered.
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 */
export function renderTable(tableId, columns, rows) {
  const card = createElement("div", { class: "card scrollable", "data-table": tableId, tabindex: 0 });

  /** @type {(column: Column<Row>, columnIndex: number) => HTMLElement} */
  function renderHeading([heading, , getSortKey, className], columnIndex) {
    if (!getSortKey) return createElement("th", className ?? "", heading);
    const order = sortOrders.get(tableId);
    const sign = order?.heading === heading ? order.sign : 0;
    const button = createElement("button", { type: "button", class: "sort" }, heading);
    button.addEventListener("click", () => {
      sortOrders.set(tableId, { heading, sign: sign ? -sign : className === "number" ? -1 : 1 });
      renderRows();
      card.querySelectorAll("th")[columnIndex].querySelector("button")?.focus();
    });
    const ariaSort = sign !== 0 && (sign > 0 ? "ascending" : "descending");
    return createElement("th", { class: className, "aria-sort": ariaSort }, button);
  }

  function renderRows() {
    const body = createElement("tbody");
    const showMoreButton = paginateItems(body, sortRows(tableId, columns, rows), TABLE_PAGE_SIZE, (row) => {
      const cells = columns.map(([heading, renderCell, , className]) =>
        createElement("td", { class: className, "data-label": heading }, renderCell(row)),
      );
      return createElement("tr", "", cells);
    });
    const head = createElement("thead", "", createElement("tr", "", columns.map(renderHeading)));
    card.replaceChildren(createElement("table", "stacked-table", head, body), showMoreButton);
  }

  renderRows();
  return [card];
}
