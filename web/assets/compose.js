// A post with pictures. They are uploaded one after another as they are chosen, and the post waits for them.

import { Problem, send } from "./api.js";
import { markTyped } from "./drafts.js";
import { act, submit } from "./forms.js";
import { find, make, on } from "./page.js";
import { signIn } from "./session.js";
import { inWords, t } from "./words.js";

const MAX_PICTURES = 20;

/** The last upload that was queued. It never fails. */
let uploads = Promise.resolve();

/** @param {HTMLElement} form */
const listOf = (form) => find("[data-pictures]", HTMLElement, form);
/** @param {HTMLElement} form */
const refusalsOf = (form) => find("[data-refused]", HTMLElement, form);
/** @param {HTMLElement} form */
const idsOf = (form) => find("[name=image_ids]", HTMLInputElement, form);

/**
 * Writes the ids of the uploaded pictures into the form, from where they are posted and kept with its draft.
 * @param {HTMLElement} form
 */
function noteIds(form) {
  idsOf(form).value = [...listOf(form).querySelectorAll("[data-id]")]
    .map((item) => item.getAttribute("data-id"))
    .join();
  markTyped(form);
}

/**
 * @param {HTMLElement} form
 * @param {HTMLElement} item
 * @param {string} id
 * @param {string} name
 */
function showPicture(form, item, id, name) {
  const remove = make("button", { type: "button", textContent: "×", ariaLabel: t(`Remove ${name}`, `移除 ${name}`) });
  remove.onclick = () => {
    item.remove();
    noteIds(form);
  };
  item.append(make("img", { src: `/v1/images/${id}?thumbnail`, alt: name }), remove);
  item.className = "";
  item.dataset.id = id;
}

/**
 * @param {HTMLElement} form
 * @param {File} file
 * @param {string} reason
 */
function refuse(form, file, reason) {
  refusalsOf(form).append(make("p", { className: "problem", textContent: `${file.name}${t(": ", "：")}${reason}` }));
}

/**
 * @param {HTMLElement} form
 * @param {HTMLElement} item
 * @param {File} file
 */
async function upload(form, item, file) {
  try {
    showPicture(form, item, (await send("POST", "/v1/images", file)).id, file.name);
    noteIds(form);
  } catch (error) {
    item.remove();
    const problem = error instanceof Problem ? error : new Problem(0, {});
    const unfit = t(problem.message, "应为完整的 JPEG、PNG 或 WebP 图片，不超过 25 MiB");
    // An upload that has no answer is of no use, even if it has arrived.
    problem.mayBeDone = false;
    if (problem.status === 401) signIn();
    else refuse(form, file, [413, 422].includes(problem.status) ? unfit : inWords(problem));
  }
}

/**
 * @param {HTMLElement} form
 * @param {File} file
 */
function queue(form, file) {
  if (listOf(form).children.length >= MAX_PICTURES)
    return refuse(form, file, t(`a post has at most ${MAX_PICTURES} pictures`, `最多 ${MAX_PICTURES} 张图片`));
  const item = listOf(form).appendChild(make("li", { className: "thinking" }));
  uploads = uploads.then(() => upload(form, item, file));
}

/** @param {HTMLElement} form */
async function post(form) {
  const refusedBefore = refusalsOf(form).children.length;
  while (listOf(form).querySelector(".thinking")) await uploads;
  // The author pressed Post expecting this picture to be part of it.
  if (refusalsOf(form).children.length > refusedBefore) return;
  await submit(form, { body: find("textarea", HTMLTextAreaElement, form).value });
}

on("change", "[data-compose] [type=file]", (element) => {
  const field = /** @type {HTMLInputElement} */ (element);
  const form = /** @type {HTMLFormElement} */ (field.form);
  if (!form.matches("[aria-busy=true]") && !listOf(form).querySelector(".thinking")) refusalsOf(form).replaceChildren();
  for (const file of field.files ?? []) queue(form, file);
  field.value = "";
  markTyped(form);
});
on("submit", "[data-compose]", (form) => act(form, () => post(form)));
on("reset", "[data-compose]", (form) => [listOf(form), refusalsOf(form)].forEach((part) => part.replaceChildren()));

// A draft has been restored by now.
for (const form of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-compose]"))) {
  for (const [index, id] of idsOf(form).value.split(",").filter(Boolean).entries())
    showPicture(form, listOf(form).appendChild(make("li")), id, t(`picture ${index + 1}`, `图片 ${index + 1}`));
}
