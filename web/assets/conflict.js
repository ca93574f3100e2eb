// Shows both values where someone else has saved a form's subject while the form was open.

import { markTyped } from "./drafts.js";
import { defaultOf, fieldsOf, isChanged, isCheckable, setDefault, setValue, valueOf } from "./fields.js";
import { make } from "./page.js";
import { load, twinOf } from "./refresh.js";
import { t } from "./words.js";

/** @typedef {import("./fields.js").Field} Field */

/**
 * @param {Field} field
 * @param {string} value
 */
function inWords(field, value) {
  if (isCheckable(field)) return value === "true" ? t("on", "开") : t("off", "关");
  if (value === "") return t("(empty)", "（空）");
  if (field.hidden) return t(`pictures (${value.split(",").length})`, `${value.split(",").length} 张图片`);
  return field.type === "datetime-local" ? value.replace("T", " ") : value.trim();
}

/**
 * Puts a button for each value under a field.
 * @param {Field} field
 * @param {string} saved
 * @param {string} own
 */
function offerBoth(field, saved, own) {
  const choices = [
    [t("Saved now: ", "当前已保存："), saved],
    [t("In your form: ", "你的表单中："), own],
  ];
  const buttons = choices.map(([label, value]) => {
    const textContent = label + inWords(field, value);
    return make("button", { type: "button", className: "small", textContent, onclick: () => setValue(field, value) });
  });
  const note = make("p", { className: "conflict notice" });
  note.append(make("b", { textContent: field.closest("label")?.querySelector("span")?.textContent ?? "" }), ...buttons);
  (field.closest("label") ?? field).after(note);
}

/**
 * Brings a form up to the saved version. A field keeps what the visitor has typed into it, and otherwise takes the saved
 * value.
 * @param {HTMLFormElement} form
 * @returns {Promise<boolean>} Whether the form can be sent as it is, because none of its own fields is affected.
 */
export async function reconcile(form) {
  const twin = twinOf(form, await load(location.href));
  if (!twin || twin.dataset.version === form.dataset.version) return false;
  form.dataset.version = twin.dataset.version;
  const savedFields = fieldsOf(twin);
  let isAffected = false;
  for (const [name, field] of fieldsOf(form)) {
    const savedField = savedFields.get(name) ?? field;
    const saved = defaultOf(savedField);
    if (saved === defaultOf(field)) continue;
    const own = valueOf(field);
    const kept = isChanged(field) ? own : saved;
    if (field instanceof HTMLSelectElement && ![...field.options].some((option) => option.value === saved))
      field.append(...savedField.querySelectorAll("[selected]"));
    setDefault(field, saved);
    setValue(field, kept);
    if (saved !== own) offerBoth(field, saved, own);
    isAffected ||= saved !== own;
  }
  markTyped(form);
  return !isAffected;
}
