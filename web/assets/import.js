// Imports a file, after a preview of what that would do.

import { send } from "./api.js";
import { act } from "./forms.js";
import { find, make, on, refresh } from "./page.js";
import { valuesOf } from "./values.js";
import { t } from "./words.js";

const MAX_NOTES = 200;

/** @typedef {{line: number, item?: number | null, sheet?: string | null, cause: string}} Row */

/**
 * @param {Row} row
 * @param {string} verdict
 */
function note({ line, item, sheet, cause }, verdict) {
  const where = [sheet, t(`line ${line}`, `第 ${line} 行`), item && t(`item ${item}`, `第 ${item} 项`)];
  return `${verdict} · ${where.filter(Boolean).join(", ")}: ${cause}`;
}

/**
 * @param {HTMLFormElement} form
 * @param {boolean} isPreview
 */
async function run(form, isPreview) {
  const [shown, file] = [
    find("[data-report]", HTMLElement, form),
    find("[type=file]", HTMLInputElement, form).files?.[0],
  ];
  const options = new URLSearchParams({ ...valuesOf(form), dry_run: String(isPreview) });
  const report = await send("POST", `${form.dataset.import}?${options}`, file, { attempts: 1 });
  for (const count of shown.querySelectorAll("dd"))
    count.textContent = report[count.dataset.count ?? ""].toLocaleString("en");
  for (const part of shown.querySelectorAll("[data-if]"))
    part.toggleAttribute("hidden", part.matches("[data-if=done]") === isPreview);
  const notes = [
    ...report.notes,
    ...report.skipped_rows.map((/** @type {Row} */ row) => note(row, t("Skipped", "跳过"))),
    ...report.warnings.map((/** @type {Row} */ row) => note(row, t("Warning", "提醒"))),
  ];
  const more = notes.length - MAX_NOTES;
  const lines = more > 0 ? [...notes.slice(0, MAX_NOTES), t(`And ${more} more`, `另有 ${more} 条`)] : notes;
  find(".notes", HTMLElement, shown).replaceChildren(...lines.map((textContent) => make("li", { textContent })));
  shown.hidden = false;
  shown.focus();
  if (!isPreview && document.getElementById("own-links")) await refresh("own-links");
}

/**
 * @param {HTMLElement} element
 * @param {boolean} isPreview
 */
function start(element, isPreview) {
  const form = /** @type {HTMLFormElement} */ (element.closest("form"));
  act(form, () => run(form, isPreview));
}

on("submit", "[data-import]", (form) => start(form, true));
on("click", "[data-import] button[data-if=preview]", (button) => start(button, false));
// What is imported is always what was previewed.
on("input", "[data-import]", (form) => (find("[data-report]", HTMLElement, form).hidden = true));
