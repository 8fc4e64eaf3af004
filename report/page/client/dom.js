// DOM helpers. Strings only ever become text nodes, so agent output is never parsed as markup.

/** @typedef {Node | string | null | undefined | false} Child Falsy children are skipped. */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

const CONTROL_CHARACTERS = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/**
 * Replace terminal control codes and bidirectional overrides with their escape sequences.
 * @param {string} text
 */
function escapeControlCharacters(text) {
  return text.replace(CONTROL_CHARACTERS, (character) => {
    const code = character.charCodeAt(0).toString(16).padStart(2, "0");
    return code.length > 2 ? `\\u${code}` : `\\x${code}`;
  });
}

/**
 * Set each attribute whose value is not false, null or undefined.
 * @param {Element} element
 * @param {Attributes} attributes
 */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
}

/**
 * Append the truthy `children` to `parent`, flattening one level of arrays.
 * @param {Element} parent
 * @param {(Child | Child[])[]} children
 */
export function appendChildren(parent, children) {
  for (const child of children.flat()) {
    if (child) parent.append(typeof child === "string" ? escapeControlCharacters(child) : child);
  }
}

/**
 * Create an HTML element.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes A string is shorthand for the `class` attribute.
 * @param {(Child | Child[])[]} children
 */
export function createElement(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  setAttributes(element, typeof attributes === "string" ? { class: attributes || null } : attributes);
  appendChildren(element, children);
  return element;
}

/**
 * Create an SVG element.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS(SVG_NAMESPACE, tag);
  setAttributes(element, attributes);
  appendChildren(element, children);
  return element;
}

/**
 * Find the descendants of `root` that match `selector`.
 * @param {string} selector
 * @param {ParentNode} root
 */
export function queryElements(selector, root = document) {
  return /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);
}

/**
 * Get an element that is known to exist.
 * @param {string} id
 */
export function getElement(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
