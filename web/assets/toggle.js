// Buttons that switch something on and off. The label says what a press will do, from `data-to-set` and `data-to-unset`.
//
//   data-toggle="/path"  PUT or DELETE, by `aria-pressed`.
//   data-refresh         The id of another element that changes with it.

import { Problem, send, sleep } from "./api.js";
import { DOUBLE_TAP_MS, act } from "./forms.js";
import { on, write } from "./page.js";
import { catchUp } from "./refresh.js";
import { isSignedIn } from "./session.js";

/** The name in `sessionStorage` of what a visitor switched on before they had signed in. */
const WISH = "wish";
const WISH_KEPT_MS = 30 * 60_000;

/** @param {HTMLElement} button */
export const isOn = (button) => button.getAttribute("aria-pressed") === "true";

/**
 * @param {HTMLElement} button
 * @param {boolean} isPressed
 */
export function setPressed(button, isPressed) {
  button.setAttribute("aria-pressed", String(isPressed));
  const label = button.querySelector("[data-to-set]");
  write(label, label?.getAttribute(isPressed ? "data-to-unset" : "data-to-set") ?? "");
}

/** @type {WeakMap<HTMLElement, number>} */
const pressedAt = new WeakMap();

/**
 * Tells whether a press is the second of a double tap, for a button that acts at once.
 * @param {HTMLElement} button
 */
export function isSecondTap(button) {
  if (performance.now() - (pressedAt.get(button) ?? -Infinity) < DOUBLE_TAP_MS) return true;
  pressedAt.set(button, performance.now());
  return false;
}

/** @param {string} path */
const buttonsOf = (path) =>
  /** @type {HTMLElement[]} */ ([...document.querySelectorAll(`[data-toggle="${CSS.escape(path)}"]`)]);

/**
 * @param {string} path
 * @param {boolean} wanted
 */
async function set(path, wanted) {
  await Promise.all([send(wanted ? "PUT" : "DELETE", path), sleep(DOUBLE_TAP_MS)]);
  // The buttons are looked up now, because a refresh may have replaced the one that was pressed.
  for (const button of buttonsOf(path).filter((button) => isOn(button) !== wanted)) {
    setPressed(button, wanted);
    const count = button.querySelector("[data-count]");
    write(count, String(Math.max(0, Number(count?.textContent) + (wanted ? 1 : -1))));
    if (button.dataset.refresh) catchUp([button.dataset.refresh]);
  }
}

/** @param {string} path */
const rememberWish = (path) =>
  sessionStorage.setItem(WISH, JSON.stringify({ path, page: location.pathname, at: Date.now() }));

function grantWish() {
  const wish = JSON.parse(sessionStorage.getItem(WISH) ?? "null");
  if (!isSignedIn() || wish?.page !== location.pathname) return;
  sessionStorage.removeItem(WISH);
  if (Date.now() - wish.at < WISH_KEPT_MS) act(buttonsOf(wish.path)[0] ?? document.body, () => set(wish.path, true));
}

on("click", "button[data-toggle]", (button) => {
  const { toggle: path = "" } = button.dataset;
  const wanted = !isOn(button);
  if (!isSignedIn()) rememberWish(path);
  act(button, () =>
    set(path, wanted).catch((error) => {
      if (wanted && error instanceof Problem && error.status === 401) rememberWish(path);
      throw error;
    }),
  );
});
grantWish();
