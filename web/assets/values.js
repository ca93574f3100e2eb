// Makes what people type into what the API takes.

import { Problem } from "./api.js";
import { isChanged } from "./fields.js";
import { t } from "./words.js";

/** @typedef {import("./fields.js").Field} Field */

/**
 * Takes full-width digits, a currency's sign, and either separator. Where one mark could be either, it refuses.
 * @param {string} typed
 * @param {number} decimals
 * @returns {number | undefined} In units of its last decimal place.
 */
export function scaled(typed, decimals) {
  const text = typed
    .normalize("NFKC")
    .replace("。", ".")
    .replace(/^\p{Sc}|[\p{Sc}元]$|[\s']/gu, "");
  const [, grouped, mark, rest] = text.match(/^([1-9]\d{0,2}([.,])\d{3}(?:\2\d{3})*)([.,]\d*)?$/) ?? [];
  // 1.000 and 1,000 are a thousand in one country and one in another.
  const isAmbiguous =
    grouped && !rest && grouped.split(mark).length === 2 && decimals > 0 && (mark === "." || decimals > 2);
  if (isAmbiguous || (rest && rest[0] === mark)) return undefined;
  const plain = grouped ? grouped.replaceAll(mark, "") + (rest ?? "") : text;
  const [, whole, fraction = ""] = plain.match(/^(?=[.,]?\d)(\d*)(?:[.,](\d*?)0*)?$/) ?? [];
  const units =
    whole !== undefined && fraction.length <= decimals ? Number(whole + fraction.padEnd(decimals, "0")) : NaN;
  return Number.isSafeInteger(units) ? units : undefined;
}

/**
 * Like `scaled`, for an amount that may have a minus sign before or after its currency's sign.
 * @param {string} typed
 * @param {number} decimals
 */
function signed(typed, decimals) {
  const text = typed.normalize("NFKC");
  const unsigned = text.replace(/^(\p{Sc}?)\s*[-−–]/u, "$1");
  const units = scaled(unsigned, decimals);
  return units && unsigned !== text ? -units : units;
}

/**
 * @param {string} typed
 * @returns {number | undefined} In hundredths of a percent.
 */
function percent(typed) {
  const hundredths = scaled(typed.replace(/[%％]$/, ""), 2);
  return hundredths !== undefined && hundredths <= 10_000 ? hundredths : undefined;
}

/**
 * @param {string} local As a `datetime-local` field has it.
 * @param {string | undefined} timeZone The site's, wherever the visitor is.
 */
export function instant(local, timeZone) {
  const clock = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" });
  const shown = Date.parse(`${local}Z`);
  const offset = (/** @type {number} */ at) => Date.parse(`${clock.format(at).replace(" ", "T")}Z`) - at;
  // The offset at the first guess may be that of the other side of a change of the clocks.
  return new Date(shown - offset(shown - offset(shown))).toISOString();
}

/** @param {HTMLFormElement | null} form */
function decimalsOf(form) {
  const currency = form?.elements.namedItem("currency");
  return Number((currency instanceof HTMLSelectElement ? currency.selectedOptions[0] : form)?.dataset.decimals ?? 2);
}

/**
 * Writes an amount in the way that the server wrote zero in the same currency, such as "¥0" or "£0.00".
 * @param {number} amount In minor units.
 * @param {HTMLFormElement} form It has that zero as `data-zero`.
 */
export function money(amount, form) {
  const { zero = "0" } = form.dataset;
  const decimals = decimalsOf(form);
  const digits = { minimumFractionDigits: zero.endsWith("00") ? decimals : 0, maximumFractionDigits: decimals };
  return zero.replace(/\d[\d.]*$/, (amount / 10 ** decimals).toLocaleString("en", digits));
}

/**
 * @param {string} typed
 * @param {RegExp} separator
 */
const entries = (typed, separator) =>
  typed
    .split(separator)
    .map((entry) => entry.trim())
    .filter(Boolean);

/** @param {string} typed */
function pairs(typed) {
  const found = entries(typed, /\n/).map((line) => line.match(/^([\w-]+)\s*[:：=]\s*(.+)$/)?.slice(1));
  return found.every((pair) => pair !== undefined) ? Object.fromEntries(found) : undefined;
}

/** @param {string} typed */
function number(typed) {
  const value = Number(typed.normalize("NFKC").replace(/[,。]/, ".").replace(/°$/, ""));
  return Number.isFinite(value) ? value : undefined;
}

/**
 * Completes an address that lacks its scheme, and drops the words that a shared text has after its address. Anything
 * else is left for the API to read or refuse.
 * @param {string} typed
 */
function address(typed) {
  // A browser's own address has no spaces, so here they always begin a sentence.
  const [first, ...rest] = typed.split(/\s+/);
  if (/^https?:\/\/[!-~]+$/i.test(first) && !/https?:\/\//i.test(rest.join(" "))) return first;
  const bare = typed.replace(/^\/+/, "");
  return /^(localhost|[\p{L}\d_-]+([.。][\p{L}\d_-]+)+)(:\d+)?([/?#]|$)/u.test(bare) ? `https://${bare}` : typed;
}

/** @param {number | undefined} hundredths */
const secsOf = (hundredths) =>
  hundredths && hundredths <= 366 * 1440 * 100 ? Math.round(hundredths * 0.6) : undefined;

/** @type {Record<string, [(typed: string, field: Field) => unknown, string]>} How to read each kind, and what it must be. */
const KINDS = {
  whole: [(typed) => scaled(typed, 0), t("must be a whole number", "应为整数")],
  money: [
    (typed, field) => scaled(typed, decimalsOf(field.form)),
    t("must be an amount, such as 1200 or 9.50", "应为金额，如 1200 或 9.50"),
  ],
  signed: [
    (typed, field) => signed(typed, decimalsOf(field.form)),
    t("must be an amount, such as 1200, 9.50 or -9.50", "应为金额，如 1200、9.50 或 -9.50"),
  ],
  percent: [percent, t("must be from 0 to 100, with at most two decimals", "应在 0 到 100 之间，最多两位小数")],
  minutes: [
    (typed) => secsOf(scaled(typed, 2)),
    t("must be more than 0, and at most a year", "应大于 0，且不超过一年"),
  ],
  number: [number, t("must be a number, such as 31.23", "应为数字，如 31.23")],
  time: [
    (typed) => (/^\d{4}-/.test(typed) ? instant(typed, document.documentElement.dataset.zone) : undefined),
    t("must be a date and a time", "应为日期和时间"),
  ],
  lines: [(typed) => entries(typed, /\n/), ""],
  list: [(typed) => entries(typed, /[,，、;；]/), ""],
  pairs: [pairs, t("must have lines such as “en: Old Street Noodles”", "每行格式应为“en: Old Street Noodles”")],
  address: [address, ""],
  id: [
    (typed) => typed.match(/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/i)?.[0],
    t("must be the address of its page, or its id", "应为其页面的网址或 ID"),
  ],
  words: [(typed) => entries(typed, /[\n\t|,，、;；]/), ""],
};

/**
 * An empty field may stand for the number in `data-empty`, if it was emptied or the field `data-empty-with` is filled.
 * @param {Field} field
 */
function meaningOfEmpty(field) {
  const { empty, emptyWith = "" } = field.dataset;
  const other = field.form?.elements.namedItem(emptyWith);
  return empty && (isChanged(field) || (other instanceof HTMLInputElement && other.value.trim()))
    ? Number(empty)
    : null;
}

/**
 * @param {Field} field
 * @returns {unknown} `null` if it is empty.
 */
function read(field) {
  if (field.dataset.kind === "member") return new FormData(field.form ?? undefined).getAll(field.name);
  if (field instanceof HTMLInputElement && field.type === "checkbox") return field.checked;
  const typed = field.dataset.kind === "exact" ? field.value : field.value.trim();
  const [parse, detail] = KINDS[field.dataset.kind ?? ""] ?? [() => typed, ""];
  if (typed === "" && field.required)
    throw new Problem(422, { errors: [{ field: field.name, detail: "is required" }] });
  const value = typed === "" ? meaningOfEmpty(field) : parse(typed, field);
  if (value === undefined) throw new Problem(422, { code: "invalid", errors: [{ field: field.name, detail }] });
  return value;
}

/**
 * An edit sends only what was changed, because a field may show its value rounded, as a time does.
 * @param {Field[]} fields
 * @param {boolean} isEdit
 * @returns {Record<string, any>}
 */
function readAll(fields, isEdit) {
  const changed = fields.filter(isChanged).flatMap((field) => [field.name, ...(field.dataset.with?.split(" ") ?? [])]);
  const values = fields
    .filter((field) => !isEdit || changed.includes(field.name))
    .map((field) => [field.name, read(field)]);
  return Object.fromEntries(values.filter(([, value]) => isEdit || value !== null));
}

/**
 * The fields inside an element with `data-object="name"` are sent together, as an object of that name. The object counts
 * as empty if it has nothing but lists. With `data-changes`, it has only the fields that were changed.
 * @param {HTMLFormElement} form
 * @param {boolean} [isEdit]
 * @returns {Record<string, any>}
 */
export function valuesOf(form, isEdit = false) {
  const named = /** @type {Field[]} */ ([...form.querySelectorAll("[name]:not([type=radio]:not(:checked))")]);
  const ungrouped = named.filter((field) => !field.closest("[data-object]"));
  const values = readAll(ungrouped, isEdit);
  for (const group of form.querySelectorAll("[data-object]")) {
    const fields = named.filter((field) => group.contains(field));
    const isPartial = group.hasAttribute("data-changes");
    if ((isEdit || isPartial) && !fields.some(isChanged)) continue;
    const object = readAll(fields, isPartial);
    const isEmpty = !isPartial && Object.values(object).every(Array.isArray);
    if (isEdit || !isEmpty) values[group.getAttribute("data-object") ?? ""] = isEmpty ? null : object;
  }
  return values;
}
