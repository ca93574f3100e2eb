// Loads a sale's page again when its terms have changed, and then says what is different.

import { Problem } from "./api.js";
import { find, make } from "./page.js";
import { inWords, t } from "./words.js";

/** A longer term is only named as changed, because the page shows it in full. */
const MAX_QUOTED_CHARS = 300;
/** The name in `sessionStorage` of the terms that were shown before a reload. */
const OLD_TERMS = `old terms ${location.pathname}`;

/** @returns {Record<string, string>} What the page says of each term, by the term's label. */
function shownTerms() {
  const terms = [...document.querySelectorAll("[data-term]")];
  return Object.fromEntries(terms.map((term) => [term.getAttribute("data-term"), term.textContent]));
}

/** Never ends, so that what was locked stays locked until the new terms are shown. */
export function reloadForNewTerms() {
  sessionStorage.setItem(OLD_TERMS, JSON.stringify(shownTerms()));
  location.reload();
  return new Promise(() => {});
}

/**
 * @param {string} label
 * @param {string} [before]
 * @param {string} [after]
 */
function describeChange(label, before = t("none", "无"), after = t("none", "无")) {
  const change = `${before} → ${after}`;
  return `${label}${t(": ", "：")}${change.length > MAX_QUOTED_CHARS ? t("changed, see below", "已修改，详见下方") : change}`;
}

/** Says what has changed, if this page was loaded for new terms, and returns whether it was. */
export function announceNewTerms() {
  const stored = sessionStorage.getItem(OLD_TERMS);
  if (stored === null) return false;
  sessionStorage.removeItem(OLD_TERMS);
  const before = JSON.parse(stored);
  const after = shownTerms();
  const changed = Object.keys({ ...before, ...after }).filter((label) => before[label] !== after[label]);
  const notice = find("#new-terms", HTMLElement);
  notice.hidden = false;
  notice.append(
    make("b", { textContent: inWords(new Problem(409, { code: "terms_changed" })) }),
    ...changed.map((label) => make("p", { textContent: describeChange(label, before[label], after[label]) })),
  );
  notice.scrollIntoView({ block: "nearest" });
  return true;
}
