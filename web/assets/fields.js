// Reads and writes any kind of form field as text. A checkbox or a radio button is "true" or "false".

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Field */

/**
 * @param {Field} field
 * @returns {field is HTMLInputElement & {type: "checkbox" | "radio"}}
 */
export const isCheckable = (field) => ["checkbox", "radio"].includes(field.type);

/**
 * Returns a form's fields by a name that is the same whenever the form is loaded.
 * @param {Element} form
 * @returns {Map<string, Field>}
 */
export function fieldsOf(form) {
  const fields = /** @type {Field[]} */ ([...form.querySelectorAll("[name]:not([type=hidden], [type=password])")]);
  const sharesName = (/** @type {Field} */ field) => field.type === "radio" || field.dataset.kind === "member";
  return new Map(fields.map((field) => [sharesName(field) ? `${field.name}=${field.value}` : field.name, field]));
}

/** @param {Field} field */
export const valueOf = (field) => (isCheckable(field) ? String(field.checked) : field.value);

/**
 * @param {Field} field
 * @param {string} value
 */
export function setValue(field, value) {
  if (isCheckable(field)) field.checked = value === "true";
  else field.value = value;
  // A hidden field holds the ids of pictures, whose previews must follow it.
  if (field.hidden) field.dispatchEvent(new Event("change", { bubbles: true }));
}

/**
 * Returns the value that the field had before anything was typed.
 * @param {Field} field
 */
export function defaultOf(field) {
  if (isCheckable(field)) return String(field.defaultChecked);
  if (!(field instanceof HTMLSelectElement)) return field.defaultValue;
  return ([...field.options].find((option) => option.defaultSelected) ?? field.options[0]).value;
}

/**
 * @param {Field} field
 * @param {string} value
 */
export function setDefault(field, value) {
  if (isCheckable(field)) field.defaultChecked = value === "true";
  else if (!(field instanceof HTMLSelectElement)) field.defaultValue = value;
  else for (const option of field.options) option.defaultSelected = option.value === value;
}

/** @param {Field} field */
export const isChanged = (field) => valueOf(field) !== defaultOf(field);
