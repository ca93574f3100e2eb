// A post with pictures. Each is uploaded as it is chosen.

import { Problem, send } from "./api.js";
import { act, submit } from "./forms.js";
import { find, make, on } from "./page.js";
import { t } from "./words.js";

const MAX_PICTURES = 20;

/**
 * @param {HTMLElement} list
 * @param {File} file
 */
async function add(list, file) {
  const refuse = (/** @type {string} */ detail) => new Problem(422, { errors: [{ field: file.name, detail }] });
  if (list.children.length >= MAX_PICTURES)
    throw refuse(t(`a post has at most ${MAX_PICTURES} pictures`, `最多 ${MAX_PICTURES} 张图片`));
  const item = list.appendChild(make("li", { className: "thinking" }));
  const image = await send("POST", "/v1/images", file).catch((error) => {
    item.remove();
    throw [413, 422].includes(error.status)
      ? refuse(t(error.message, "应为完整的 JPEG、PNG 或 WebP 图片，不超过 25 MiB"))
      : error;
  });
  const remove = make("button", {
    type: "button",
    textContent: "×",
    ariaLabel: t(`Remove ${file.name}`, `移除 ${file.name}`),
  });
  remove.onclick = () => item.remove();
  item.append(make("img", { src: image.thumbnail_url, alt: file.name }), remove);
  item.className = "";
  item.dataset.id = image.id;
}

on("change", "[data-compose] [type=file]", (element) => {
  const field = /** @type {HTMLInputElement} */ (element);
  const [form, files] = [/** @type {HTMLFormElement} */ (field.form), [...(field.files ?? [])]];
  field.value = "";
  // The form is busy meanwhile, so it cannot be posted without them.
  act(form, async () => {
    for (const file of files) await add(find("[data-pictures]", HTMLElement, form), file);
  });
});

on("submit", "[data-compose]", (form) => {
  const pictures = [...form.querySelectorAll("[data-pictures] li")].map((item) => item.getAttribute("data-id"));
  act(form, () => submit(form, { body: find("textarea", HTMLTextAreaElement, form).value, image_ids: pictures }));
});
