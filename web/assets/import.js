// Imports a file, after a preview of what that would do.

import { Problem, send } from "./api.js";
import { act } from "./forms.js";
import { causeInWords } from "./import-words.js";
import { find, make, on } from "./page.js";
import { catchUp } from "./refresh.js";
import { valuesOf } from "./values.js";
import { t } from "./words.js";

const MAX_NOTES = 200;
const PLACES_AT_ONCE = 100;

/** @type {Record<string, string>} */
const FIELDS = {
  name: t("Name", "名称"),
  other_names: t("Name", "名称"),
  category: t("Category", "分类"),
  point: t("Coordinates", "坐标"),
  address: t("Address", "地址"),
  district: t("District", "区域"),
  phone: t("Phone", "电话"),
  website: t("Website", "网站"),
  opening_hours: t("Opening hours", "营业时间"),
  average_price: t("Average price", "人均"),
  rating: t("Rating", "评分"),
  dishes: t("Dishes", "菜品"),
  keywords: t("Keywords", "关键词"),
};

/** @typedef {{line: number, item?: number | null, sheet?: string | null}} Location */
/** @typedef {Location & {cause: string}} Row */
/** @typedef {{field: string, from: string | null, to: string}} Change */
/** @typedef {Location & {place_id: string | null, name: string, fields: Change[]}} Place */

/** @param {Location} location */
function where({ line, item, sheet }) {
  const parts = [sheet, t(`line ${line}`, `第 ${line} 行`), item && t(`item ${item}`, `第 ${item} 项`)];
  return parts.filter(Boolean).join(", ");
}

/**
 * @param {Row} row
 * @param {string} verdict
 */
const note = (row, verdict) => `${verdict} · ${where(row)}: ${causeInWords(row.cause)}`;

/**
 * @param {Change} change
 * @param {boolean} isConflict
 */
function changeLine({ field, from, to }, isConflict) {
  const [name, language] = field.split(".");
  const label = (FIELDS[name] ?? name.replaceAll("_", " ")) + (language ? ` (${language})` : "");
  const present = from ?? t("(empty)", "（空）");
  const values = isConflict
    ? [t("keeps ", "保留 "), make("b", { textContent: present }), t("; the file has ", "；文件中为 "), to]
    : [make("del", { textContent: present }), " → ", make("ins", { textContent: to })];
  const line = make("p");
  line.append(label, t(": ", "："), ...values);
  return line;
}

/**
 * @param {Place} place
 * @param {boolean} isConflict
 */
function placeItem(place, isConflict) {
  // A link opens another tab, because going back would lose the preview.
  const name = place.place_id
    ? make("a", { textContent: place.name, href: `/places/${place.place_id}`, target: "_blank" })
    : make("b", { textContent: place.name });
  const item = make("li");
  item.append(name, " ", make("small", { className: "quiet", textContent: where(place) }));
  item.append(...place.fields.map((change) => changeLine(change, isConflict)));
  return item;
}

/**
 * @param {{id: string, title: string, places: Place[], total: number, isConflict?: boolean}} list `total` is more than
 *   the length of `places` if the server has cut the list.
 */
function placeList({ id, title, places, total, isConflict = false }) {
  const items = make("ul");
  const more = make("button", { type: "button", className: "small", textContent: t("Show more", "加载更多") });
  const unlisted = total - places.length;
  const rest = make("p", { className: "quiet", textContent: t(`And ${unlisted} more`, `另有 ${unlisted} 条`) });
  const showMore = () => {
    const next = places.slice(items.children.length, items.children.length + PLACES_AT_ONCE);
    items.append(...next.map((place) => placeItem(place, isConflict)));
    more.hidden = items.children.length === places.length;
    rest.hidden = !more.hidden || unlisted <= 0;
  };
  more.addEventListener("click", showMore);
  showMore();
  const list = make("details", { id, open: true });
  list.append(make("summary", { textContent: `${title} (${total.toLocaleString("en")})` }), items, more, rest);
  return list;
}

/** @param {Record<string, any>} report */
function placeLists(report) {
  const lists = [
    {
      id: "conflicting-places",
      title: t("Conflicts, where the hand edit is kept", "冲突：保留手动修改"),
      places: report.conflicting_places,
      total: report.conflicts,
      isConflict: true,
    },
    {
      id: "updated-places",
      title: t("Changed places", "更新的地点"),
      places: report.updated_places,
      total: report.updated,
    },
    {
      id: "created-places",
      title: t("New places", "新增的地点"),
      places: report.created_places,
      total: report.created,
    },
  ];
  return lists.filter((list) => list.places?.length > 0).map(placeList);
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
  const report = await send("POST", `${form.dataset.import}?${options}`, file, { attempts: 1 }).catch((error) => {
    // A file has no key. Importing it again is safe all the same, because only what differs is written.
    error.mayBeDone &&= !isPreview;
    throw error.code === "unreadable" ? new Problem(400, { code: "", detail: causeInWords(error.message) }) : error;
  });
  for (const count of shown.querySelectorAll("dd"))
    count.textContent = report[count.dataset.count ?? ""].toLocaleString("en");
  for (const part of shown.querySelectorAll("[data-if]"))
    part.toggleAttribute("hidden", part.matches("[data-if=done]") === isPreview);
  const notes = [
    ...report.notes.map(causeInWords),
    ...(report.moved_places ? [t("Places with a new district: ", "区域有变化的地点：") + report.moved_places] : []),
    ...(report.skipped_rows ?? []).map((/** @type {Row} */ row) => note(row, t("Skipped", "跳过"))),
    ...(report.warnings ?? []).map((/** @type {Row} */ row) => note(row, t("Warning", "提醒"))),
  ];
  const more = notes.length - MAX_NOTES;
  const lines = more > 0 ? [...notes.slice(0, MAX_NOTES), t(`And ${more} more`, `另有 ${more} 条`)] : notes;
  find(".notes", HTMLElement, shown).replaceChildren(...lines.map((textContent) => make("li", { textContent })));
  find("[data-places]", HTMLElement, shown).replaceChildren(...placeLists(report));
  shown.hidden = false;
  shown.focus();
  const lists = ["own-links", "districts"].filter((id) => document.getElementById(id));
  if (!isPreview && lists.length > 0) await catchUp(lists);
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
