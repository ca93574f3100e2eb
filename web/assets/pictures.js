// Picks the pictures of a form. They are uploaded one after another as they are chosen.
//
// An element with `data-picker="most"` holds a file field, a list of previews, and a hidden field with the pictures' ids.
// That field is what the form sends, and what its draft keeps.

import { Problem, send } from "./api.js";
import { markTyped } from "./drafts.js";
import { find, make, on } from "./page.js";
import { signIn } from "./session.js";
import { inWords, t } from "./words.js";

/** The last upload that was queued. It never fails. */
let uploads = Promise.resolve();

/** @param {Element} picker */
const listOf = (picker) => find("[data-pictures]", HTMLElement, picker);
/** @param {Element} picker */
const refusalsOf = (picker) => find("[data-refused]", HTMLElement, picker);
/** @param {Element} picker */
const idsOf = (picker) => find("input[hidden]", HTMLInputElement, picker);
/** @param {Element} picker */
const mostOf = (picker) => Number(picker.getAttribute("data-picker"));

/**
 * Writes the ids of the uploaded pictures into the hidden field.
 * @param {Element} picker
 */
function noteIds(picker) {
  const field = idsOf(picker);
  field.value = [...listOf(picker).querySelectorAll("[data-id]")].map((item) => item.getAttribute("data-id")).join();
  if (field.form) markTyped(field.form);
}

/**
 * @param {Element} picker
 * @param {HTMLElement} item
 * @param {string} id
 * @param {string} name
 */
function showPicture(picker, item, id, name) {
  const remove = make("button", { type: "button", textContent: "×", ariaLabel: t(`Remove ${name}`, `移除 ${name}`) });
  remove.onclick = () => {
    item.remove();
    noteIds(picker);
  };
  const ariaLabel = t(`Put ${name} first`, `把 ${name} 放到最前`);
  const promote = make("button", { type: "button", className: "promote", textContent: "⇤", ariaLabel });
  promote.onclick = () => {
    listOf(picker).prepend(item);
    noteIds(picker);
  };
  item.append(make("img", { src: `/v1/images/${id}?thumbnail`, alt: name }), promote, remove);
  item.className = "";
  item.dataset.id = id;
}

/**
 * Makes the previews show the hidden field, which the server, a draft or a conflict may have set.
 * @param {Element} picker
 */
function showIds(picker) {
  const list = listOf(picker);
  const ids = idsOf(picker).value.split(",").filter(Boolean);
  const shown = [...list.querySelectorAll("[data-id]")];
  if (shown.map((item) => item.getAttribute("data-id")).join() === ids.join()) return;
  for (const item of shown) item.remove();
  for (const [index, id] of ids.entries())
    showPicture(picker, list.appendChild(make("li")), id, t(`picture ${index + 1}`, `图片 ${index + 1}`));
}

/**
 * @param {Element} picker
 * @param {File} file
 * @param {string} reason
 */
function refuse(picker, file, reason) {
  refusalsOf(picker).append(make("p", { className: "problem", textContent: `${file.name}${t(": ", "：")}${reason}` }));
}

/**
 * @param {Element} picker
 * @param {HTMLElement} item
 * @param {File} file
 */
async function upload(picker, item, file) {
  try {
    const { id } = await send("POST", "/v1/images", file);
    if (mostOf(picker) === 1) listOf(picker).querySelector("[data-id]")?.remove();
    showPicture(picker, item, id, file.name);
    noteIds(picker);
  } catch (error) {
    item.remove();
    const problem = error instanceof Problem ? error : new Problem(0, {});
    const unfit = t(problem.message, "应为完整的 JPEG、PNG 或 WebP 图片，不超过 25 MiB");
    // An upload that has no answer is of no use, even if it has arrived.
    problem.mayBeDone = false;
    if (problem.status === 401) signIn();
    else refuse(picker, file, [413, 422].includes(problem.status) ? unfit : inWords(problem));
  }
}

/**
 * A picker for one picture replaces the picture that it has.
 * @param {Element} picker
 * @param {File} file
 */
function queue(picker, file) {
  const most = mostOf(picker);
  if (most > 1 && listOf(picker).children.length >= most)
    return refuse(picker, file, t(`there can be at most ${most} pictures`, `最多 ${most} 张图片`));
  const item = listOf(picker).appendChild(make("li", { className: "thinking" }));
  uploads = uploads.then(() => upload(picker, item, file));
}

/**
 * Waits for a form's uploads.
 * @param {HTMLElement} form
 * @returns {Promise<boolean>} Whether all of them were accepted.
 */
export async function finishUploads(form) {
  const countRefusals = () => form.querySelectorAll("[data-refused] > *").length;
  const refusedBefore = countRefusals();
  while (form.querySelector("[data-pictures] .thinking")) await uploads;
  return countRefusals() <= refusedBefore;
}

on("change", "[data-picker] input:is([type=file], [hidden])", (element) => {
  const field = /** @type {HTMLInputElement} */ (element);
  const picker = field.closest("[data-picker]");
  if (!picker || !field.form) return;
  if (!field.files) return showIds(picker);
  const isWaiting = field.form.matches("[aria-busy=true]") || listOf(picker).querySelector(".thinking");
  if (!isWaiting) refusalsOf(picker).replaceChildren();
  for (const file of field.files) queue(picker, file);
  field.value = "";
  markTyped(field.form);
});
on("reset", "form", (form) => {
  for (const part of form.querySelectorAll("[data-pictures], [data-refused]")) part.replaceChildren();
});

const showAll = () => document.querySelectorAll("[data-picker]").forEach(showIds);
// A draft has been restored by now.
showAll();
document.addEventListener("refreshed", showAll);
