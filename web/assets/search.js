// Suggestions while typing, and what is near me.

import { call, sleep } from "./api.js";
import { locate } from "./locate.js";
import { find, isComposing, make, on, toast } from "./page.js";
import { t } from "./words.js";

const TYPING_MS = 120;

const [field, list] = [find("#q", HTMLInputElement), find("#suggestions", HTMLElement)];
let chosen = -1;

/** @param {number} index */
function choose(index) {
  chosen = index;
  [...list.children].forEach((option, at) => option.setAttribute("aria-selected", String(at === index)));
  if (index < 0) field.removeAttribute("aria-activedescendant");
  else field.setAttribute("aria-activedescendant", list.children[index].id);
}

/** @param {{type: string, id: string, name: string, local_name?: string, place_name?: string, district: string | null, address: string | null}[]} hits */
function show(hits) {
  const options = hits.map(
    ({ type, id, name, local_name: localName, place_name: placeName, district, address }, index) => {
      const option = make("li", { id: `suggestion-${index}`, role: "option", textContent: localName ?? name });
      option.append(
        make("small", {
          textContent: [localName && name, placeName ?? address ?? district].filter(Boolean).join(" · "),
        }),
      );
      option.dataset.href = `/${type}s/${id}`;
      return option;
    },
  );
  list.replaceChildren(...options);
  list.hidden = hits.length === 0;
  field.setAttribute("aria-expanded", String(!list.hidden));
  choose(-1);
}

field.addEventListener("input", async () => {
  const typed = field.value;
  await sleep(TYPING_MS);
  if (field.value !== typed) return;
  // Searching works without suggestions, so their failure is not worth a word.
  const query = new URLSearchParams({ q: typed, language: t("en", "zh") });
  const found = typed.trim() && (await call("GET", `/v1/search/suggestions?${query}`).catch(() => {}));
  if (field.value === typed && document.activeElement === field) show(found?.items ?? []);
});
field.addEventListener("blur", () => show([]));
field.addEventListener("keydown", (event) => {
  // While an input method is open, these keys are its own.
  if (list.hidden || isComposing(event)) return;
  const count = list.children.length;
  if (event.key === "ArrowDown") choose((chosen + 1) % count);
  else if (event.key === "ArrowUp") choose((Math.max(chosen, 0) + count - 1) % count);
  else if (event.key === "Escape") show([]);
  else if (event.key === "Enter" && chosen >= 0) /** @type {HTMLElement} */ (list.children[chosen]).click();
  else return;
  event.preventDefault();
});
list.addEventListener("mousedown", (event) => event.preventDefault());
on("click", "[role=option]", (option) => location.assign(option.dataset.href ?? "/"));

/**
 * Locates the visitor, and returns the address of the same search with the nearest first.
 * @param {HTMLElement} button
 */
async function searchNearby(button) {
  button.setAttribute("aria-busy", "true");
  const position = await locate();
  button.removeAttribute("aria-busy");
  if (!position) return undefined;
  // The chosen filters stay. Posts have no location.
  const query = new URLSearchParams([...new FormData(field.form ?? undefined)].map(([name, it]) => [name, String(it)]));
  if (!["challenge", "voucher"].includes(query.get("type") ?? "")) query.set("type", "place");
  query.set("lat", String(position.lat));
  query.set("lon", String(position.lon));
  query.delete("sort");
  return `/search?${query}`;
}

on("click", "[data-near-me]", async (button) => {
  const address = await searchNearby(button);
  if (address) return location.assign(address);
  toast(
    t(
      "Your location is not known. Allow it for this site, or search by district.",
      "无法获取你的位置。请允许本站定位，或按区域搜索。",
    ),
  );
});

// A query such as 附近的超市 asks for the nearest by itself, unless the visitor has just taken their position off.
if (document.getElementById("needs-location") && !document.referrer.includes("lat="))
  searchNearby(find("[data-near-me]", HTMLElement)).then((address) => address && location.replace(address));
