// Shows parts of the page as the server has them now, and adds the next pages of lists.

import { Problem, sleep } from "./api.js";
import { nameOf } from "./drafts.js";
import { find, markStale, on } from "./page.js";
import { signIn } from "./session.js";

const LOAD_WITHIN_MS = 20_000;
const RETRY_MS = 2000;
/** A refresh or the Back button loads at most this many further pages of a list again. */
const MAX_RESTORED_PAGES = 25;

/** @param {string} address */
export async function load(address) {
  try {
    const response = await fetch(address, {
      headers: { Accept: "text/html" },
      signal: AbortSignal.timeout(LOAD_WITHIN_MS),
    });
    if (response.redirected) signIn();
    else if (response.status < 500 && response.status !== 429)
      return new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    throw new Problem(0, {});
  }
  throw new Problem(503, {});
}

/**
 * Adds the next page of a list to a document, and returns its items.
 * @param {Document} page
 * @param {string} id The list's.
 */
async function appendNext(page, id) {
  const selector = `[data-more="${id}"]`;
  const link = page.querySelector(selector);
  if (!link) return [];
  const next = await load(link.getAttribute("href") ?? "");
  // A refresh may have replaced the list meanwhile.
  if (!page.contains(link)) return [];
  const items = [...(next.getElementById(id)?.children ?? [])].filter((item) => !item.matches(".empty, .quiet"));
  page.getElementById(id)?.append(...items);
  link.replaceWith(...next.querySelectorAll(selector));
  return items;
}

/** @returns {Record<string, number>} How many further pages each list has, by its id. The history keeps this. */
const addedPages = () => history.state?.addedPages ?? {};

/** @param {Document} page */
async function appendAdded(page) {
  for (const [id, count] of Object.entries(addedPages())) {
    for (let added = 0; added < Math.min(count, MAX_RESTORED_PAGES); added += 1) await appendNext(page, id);
  }
  return page;
}

/** @param {string} id The list's. */
export async function showMore(id) {
  const items = await appendNext(document, id);
  history.replaceState({ addedPages: { ...addedPages(), [id]: (addedPages()[id] ?? 0) + 1 } }, "");
  items[0]?.querySelector("a")?.focus({ preventScroll: true });
}

/** Brings back the pages that "Show more" had added, and the place to which the visitor had scrolled. */
export async function restoreLists() {
  const { scrolled } = history.state ?? {};
  await appendAdded(document);
  if (scrolled) scrollTo(0, scrolled);
}

/** @type {Map<string, number>} By element, so that an older answer never replaces a newer one. */
const shownTurns = new Map();
let lastTurn = 0;
/** @type {WeakMap<Element, string>} As the server sent it. */
const sent = new WeakMap();

/**
 * Returns a form's counterpart in a page, or a part of one, that was loaded again.
 * @param {Element} form
 * @param {ParentNode} fresh
 */
export const twinOf = (form, fresh) =>
  [...fresh.querySelectorAll("form")].find((other) => nameOf(other) === nameOf(form));

/**
 * What is typed into one form outlasts a refresh that another has caused.
 * @param {Element} old
 * @param {Element} fresh
 * @param {Element | null} staying A form that is not moved.
 */
function keepTyped(old, fresh, staying) {
  for (const form of old.querySelectorAll("form[data-typed]")) {
    const twin = form === staying ? undefined : twinOf(form, fresh);
    twin?.closest("details")?.setAttribute("open", "");
    twin?.replaceWith(form);
  }
}

/**
 * Replaces all of an element except one form, which stays where it is. Moving it would close a phone's keyboard.
 * @param {Element} old
 * @param {Element} form
 * @param {Element} twin The form's counterpart in the fresh element.
 */
function replaceAround(old, form, twin) {
  const [parent, freshParent] = [form.parentElement, twin.parentElement];
  if (!parent || !freshParent) return;
  const siblings = [...freshParent.childNodes];
  const index = siblings.indexOf(twin);
  for (const node of [...parent.childNodes]) if (node !== form) node.remove();
  form.before(...siblings.slice(0, index));
  form.after(...siblings.slice(index + 1));
  Object.assign(parent.dataset, freshParent.dataset);
  if (parent !== old) replaceAround(old, parent, freshParent);
}

/**
 * Replaces an element, and keeps the focus and what is unfolded.
 * @param {Element} old
 * @param {Element} fresh
 */
function replace(old, fresh) {
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  const kept = [...old.querySelectorAll("[id]")].map((it) => ({
    id: it.id,
    left: it.scrollLeft,
    isOpen: it.matches("details[open]"),
  }));
  const inUse = old.querySelector("form:focus-within:not([aria-busy=true])");
  const twin = inUse && nameOf(inUse) && twinOf(inUse, fresh);
  sent.set(twin ? old : fresh, fresh.outerHTML);
  keepTyped(old, fresh, twin ? inUse : null);
  if (twin) replaceAround(old, inUse, twin);
  else old.replaceWith(fresh);
  for (const { id, left, isOpen } of kept) {
    if (isOpen) document.getElementById(id)?.setAttribute("open", "");
    if (left) document.getElementById(id)?.scrollTo({ left });
  }
  if (!(focused instanceof HTMLElement)) return;
  const same = focused.isConnected ? focused : document.getElementById(focused.id);
  (same ?? find("main", HTMLElement)).focus({ preventScroll: true });
}

/**
 * Shows elements as the server has them now. If the server no longer has one of them, all of `main` is replaced.
 * Afterwards the document gets the event `refreshed`.
 * @param {string[]} [ids]
 * @param {(old: Element) => boolean} [isWanted] Asked for each element once the answer is here.
 */
export async function refresh(ids = ["main"], isWanted = () => true) {
  const turn = (lastTurn += 1);
  const page = await appendAdded(await load(location.href));
  const isGone = (/** @type {string} */ id) => document.getElementById(id) && !page.getElementById(id);
  for (const id of ids.some(isGone) ? ["main"] : ids) {
    const old = document.getElementById(id);
    const fresh = page.getElementById(id);
    const isOvertaken = Math.max(shownTurns.get(id) ?? 0, shownTurns.get("main") ?? 0) > turn;
    if (!old || !fresh || isOvertaken || !isWanted(old)) continue;
    shownTurns.set(id, turn);
    markStale(old, false);
    if (id === "main") document.title = page.title;
    if (id === "main" || sent.get(old) !== fresh.outerHTML) replace(old, fresh);
  }
  document.dispatchEvent(new Event("refreshed"));
}

/**
 * Refreshes after a command. This never fails, because the command has not: the elements are marked as outdated, and
 * are loaded again until that works.
 * @param {string[]} [ids]
 * @returns {Promise<boolean>} Whether the first try has worked.
 */
export async function catchUp(ids = ["main"]) {
  try {
    await refresh(ids);
    return true;
  } catch {
    markStale(document.getElementById(ids[0]), true);
    sleep(RETRY_MS).then(() => catchUp(ids));
    return false;
  }
}

on(
  "click",
  "a[href]",
  () => history.state?.addedPages && history.replaceState({ ...history.state, scrolled: scrollY }, ""),
);
