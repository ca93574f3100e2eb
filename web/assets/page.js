// Finds and changes parts of the page. All markup comes from the server; a script only ever adds text.

import { t } from "./words.js";

const TOAST_MS = 6000;

/**
 * @template {Element} T
 * @param {string} selector
 * @param {{new (): T}} kind
 * @param {ParentNode} [root]
 * @returns {T}
 */
export function find(selector, kind, root = document) {
  const found = root.querySelector(selector);
  if (!(found instanceof kind)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * Listens on the document, and so also to elements that come later.
 * @template {keyof DocumentEventMap} K
 * @param {K} type
 * @param {string} selector
 * @param {(element: HTMLElement, event: DocumentEventMap[K]) => unknown} handle
 */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element instanceof HTMLElement) handle(element, event);
  });
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} [properties]
 */
export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** @param {string | undefined} text */
export function toast(text) {
  if (!text) return;
  const note = make("p", { textContent: text });
  const notes = find("#toasts", HTMLElement);
  notes.replaceChildren(...[...notes.children].slice(-2), note);
  setTimeout(() => note.remove(), TOAST_MS);
}

/**
 * @param {Element | null} region
 * @param {boolean} isStale
 */
export function markStale(region, isStale) {
  if (isStale)
    region?.setAttribute("data-stale", t("This is not up to date. Trying again…", "内容可能不是最新的，正在重试…"));
  else region?.removeAttribute("data-stale");
}

/** The visitor's id, if they are signed in. */
export const visitor = document.documentElement.dataset.signedIn;

/**
 * Whether a key belongs to an input method, such as the Enter that confirms Chinese characters. Safari sends that key
 * after the composition has ended, and marks it only by its code.
 * @param {KeyboardEvent} event
 */
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

/**
 * Writing the same text again would have a screen reader say it again.
 * @param {Element | null} element
 * @param {string} text
 */
export function write(element, text) {
  if (element && element.textContent !== text) element.textContent = text;
}

/** @param {string} text */
export async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    toast(t("Copied", "已复制"));
  } catch {
    // There is no clipboard without https.
    prompt(t("Copy this:", "请复制："), text);
  }
}
