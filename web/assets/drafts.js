// Keeps what was typed into a form while its page is left, for as long as the browser's tab is open.
//
// A form with `data-draft="name"` is kept whenever it is typed in. Any other form is kept only across a sign-in, so that
// a reload still discards an edit. Passwords are never kept.

import { defaultOf, fieldsOf, setDefault, setValue, valueOf } from "./fields.js";
import { on, visitor } from "./page.js";

/** @typedef {{author?: string, version?: string, fields: [name: string, value: string, initial: string][]}} Draft */

const FORMS = "form[data-draft], form[data-send]:not([data-anyone])";

/**
 * Returns the name by which a form is recognised on a page that was loaded again. A form has a `data-name` if another form
 * on its page gives the same command.
 * @param {Element} form
 */
export const nameOf = (form) =>
  form.getAttribute("data-draft") ?? form.getAttribute("data-name") ?? form.getAttribute("data-send");

/** @param {Element} form */
const keyOf = (form) => `draft ${nameOf(form)}`;

/** @param {HTMLElement} form */
function save(form) {
  /** @type {Draft} */
  const draft = {
    author: visitor,
    version: form.dataset.version,
    fields: [...fieldsOf(form)].map(([name, field]) => [name, valueOf(field), defaultOf(field)]),
  };
  if (draft.fields.every(([, value, initial]) => value === initial)) discardDraft(form);
  else sessionStorage.setItem(keyOf(form), JSON.stringify(draft));
}

/** @param {HTMLElement} form */
function restore(form) {
  /** @type {Draft | null} */
  const draft = JSON.parse(sessionStorage.getItem(keyOf(form)) ?? "null");
  if (!draft || (draft.author && draft.author !== visitor)) return;
  const fields = fieldsOf(form);
  for (const [name, value, initial] of draft.fields) {
    const field = fields.get(name);
    if (!field) continue;
    // An edit stays one of the version that it began with, so that a change made meanwhile is noticed.
    setDefault(field, initial);
    setValue(field, value);
  }
  if (draft.version) form.dataset.version = draft.version;
  form.closest("details")?.setAttribute("open", "");
  discardDraft(form);
  markTyped(form);
}

/**
 * Notes that a form has content that must not be lost.
 * @param {HTMLElement} form
 */
export function markTyped(form) {
  form.dataset.typed = "";
  if ("draft" in form.dataset) save(form);
}

/** @param {HTMLElement} form */
export function discardDraft(form) {
  sessionStorage.removeItem(keyOf(form));
}

const forms = () => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(FORMS)]);

export function saveDrafts() {
  for (const form of forms()) if ("typed" in form.dataset) save(form);
}

on("input", FORMS, markTyped);
forms().forEach(restore);
