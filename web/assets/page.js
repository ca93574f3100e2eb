// Changes the page without a reload. All markup comes from the server; a script only ever adds text.

import { Problem } from "./api.js";
import { t } from "./words.js";

const TOAST_MS = 6000;
const LOAD_WITHIN_MS = 20_000;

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

export const isSignedIn = () => "signedIn" in document.documentElement.dataset;

export const signIn = () => location.assign(`/sign-in?next=${encodeURIComponent(location.pathname + location.search)}`);

/** @param {string} address */
async function load(address) {
  try {
    const response = await fetch(address, {
      headers: { Accept: "text/html" },
      signal: AbortSignal.timeout(LOAD_WITHIN_MS),
    });
    if (response.redirected) signIn();
    else if (response.status < 500) return new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    throw new Problem(0, {});
  }
  throw new Problem(503, {});
}

/** @type {Map<string, number>} By element, so that an older answer never replaces a newer one. */
const latest = new Map();
/** @type {WeakMap<Element, string>} As the server sent it. */
const sent = new WeakMap();

/**
 * What is typed into one form outlasts a refresh that another has caused.
 * @param {Element} old
 * @param {Element} fresh
 */
function keepTyped(old, fresh) {
  for (const form of old.querySelectorAll("form[data-typed]")) {
    const twin = fresh.querySelector(`form[data-send="${CSS.escape(form.getAttribute("data-send") ?? "")}"]`);
    twin?.closest("details")?.setAttribute("open", "");
    twin?.replaceWith(form);
  }
}

/**
 * Shows an element as the server has it now, and keeps the focus and what is unfolded.
 * @param {string} [id]
 * @param {() => boolean} [isWanted] Asked again once the answer is here.
 */
export async function refresh(id = "main", isWanted = () => true) {
  const turn = (latest.get(id) ?? 0) + 1;
  latest.set(id, turn);
  const page = await load(location.href);
  const [old, fresh] = [document.getElementById(id), page.getElementById(id)];
  if (!old || !fresh || latest.get(id) !== turn || !isWanted()) return;
  if (id !== "main" && sent.get(old) === fresh.outerHTML) return;
  sent.set(fresh, fresh.outerHTML);
  const [focused, hadFocus] = [document.activeElement?.id, old.contains(document.activeElement)];
  const kept = [...old.querySelectorAll("[id]")].map((it) => ({
    id: it.id,
    left: it.scrollLeft,
    isOpen: it.matches("details[open]"),
  }));
  keepTyped(old, fresh);
  old.replaceWith(fresh);
  for (const { id, left, isOpen } of kept) {
    if (isOpen) document.getElementById(id)?.setAttribute("open", "");
    if (left) document.getElementById(id)?.scrollTo({ left });
  }
  if (hadFocus) (document.getElementById(focused ?? "") ?? find("main", HTMLElement)).focus({ preventScroll: true });
  if (id === "main") document.title = page.title;
}

/**
 * Adds the next page of a list to this one.
 * @param {HTMLAnchorElement} link
 */
export async function showMore(link) {
  const [page, id] = [await load(link.href), link.dataset.more ?? ""];
  const items = [...(page.getElementById(id)?.children ?? [])].filter((item) => !item.matches(".empty, .quiet"));
  const next = page.querySelector(`[data-more="${id}"]`);
  find(`#${id}`, HTMLElement).append(...items);
  link.replaceWith(...(next ? [next] : []));
  items[0]?.querySelector("a")?.focus({ preventScroll: true });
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
