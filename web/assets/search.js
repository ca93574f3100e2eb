// Suggestions while typing, and what is near me.

import { call, sleep } from "./api.js";
import { find, isComposing, make, on, toast } from "./page.js";
import { t } from "./words.js";

const TYPING_MS = 120;
const LOCATE_WITHIN_MS = 15_000;

const [field, list] = [find("#q", HTMLInputElement), find("#suggestions", HTMLElement)];
let chosen = -1;

/** @param {number} index */
function choose(index) {
  chosen = index;
  [...list.children].forEach((option, at) => option.setAttribute("aria-selected", String(at === index)));
  if (index < 0) field.removeAttribute("aria-activedescendant");
  else field.setAttribute("aria-activedescendant", list.children[index].id);
}

/** @param {{type: string, id: string, name: string, local_name?: string, district: string | null, address: string | null}[]} hits */
function show(hits) {
  const options = hits.map(({ type, id, name, local_name: localName, district, address }, index) => {
    const option = make("li", { id: `suggestion-${index}`, role: "option", textContent: localName ?? name });
    option.append(make("small", { textContent: [localName && name, address ?? district].filter(Boolean).join(" · ") }));
    option.dataset.href = `/${type}s/${id}`;
    return option;
  });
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

on("click", "[data-near-me]", (button) => {
  /** @param {GeolocationPosition} position */
  const found = ({ coords }) => {
    button.removeAttribute("aria-busy");
    // To about ten metres, since the address stays in the browser's history.
    const [lat, lon] = [coords.latitude.toFixed(4), coords.longitude.toFixed(4)];
    // The chosen filters stay. The order becomes the nearest first, and posts have no location.
    const chosen = Object.fromEntries(
      [...new FormData(field.form ?? undefined)].map(([name, it]) => [name, String(it)]),
    );
    const type = chosen.type === "challenge" ? chosen.type : "place";
    const query = new URLSearchParams({ ...chosen, type, lat, lon });
    query.delete("sort");
    location.assign(`/search?${query}`);
  };
  const failed = () => {
    button.removeAttribute("aria-busy");
    toast(
      t(
        "Your location is not known. Allow it for this site, or search by district.",
        "无法获取你的位置。请允许本站定位，或按区域搜索。",
      ),
    );
  };
  button.setAttribute("aria-busy", "true");
  navigator.geolocation.getCurrentPosition(found, failed, { timeout: LOCATE_WITHIN_MS, maximumAge: 60_000 });
});
