// The server's time, and countdowns to it: an element with `data-countdown` shows the time left until that instant.

import { write } from "./page.js";
import { t } from "./words.js";

const TICK_MS = 250;

// The visitor's clock only measures the time since the server read its own. That was before the page began to arrive,
// so a countdown is never early.
const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
const arrived = Date.now() - (performance.now() - (navigation?.responseStart ?? performance.now()));

/** In milliseconds since 1970. */
export const now = () => Number(document.documentElement.dataset.now) + Date.now() - arrived;

/** @param {number} until */
export function countdown(until) {
  const secs = Math.max(0, Math.ceil((until - now()) / 1000));
  const days = Math.floor(secs / 86_400);
  const time = new Date((secs % 86_400) * 1000).toISOString().slice(11, 19);
  return days > 0 ? `${days}${t("d", "天")} ${time}` : time;
}

function tick() {
  for (const timer of document.querySelectorAll("[data-countdown]"))
    write(timer, countdown(Number(timer.getAttribute("data-countdown"))));
}

tick();
setInterval(tick, TICK_MS);
