// A sale: its countdown, its stock, and the button.

import { Problem, call, newKey, send, sleep } from "./api.js";
import { leave } from "./forms.js";
import { find, isSignedIn, markStale, signIn } from "./page.js";
import { inWords, t } from "./words.js";

const STOCK_EVERY_MS = 1500;
const ATTEMPTS = 12;
const LABELS = {
  open: t("Buy now", "立即抢购"),
  upcoming: t("Coming up", "即将开始"),
  paused: t("Paused", "已暂停"),
  sold_out: t("Sold out", "已售罄"),
  ended: t("Ended", "已结束"),
};

const [sale, button] = [find("#sale", HTMLElement), find("#buy", HTMLButtonElement)];
const [clock, problem] = [find("[data-clock]", HTMLElement), find(".problem", HTMLElement, sale)];
const { id, state, starts, ends, shown } = sale.dataset;
const terms = {
  starts: Number(starts ?? 0),
  ends: Number(ends ?? Infinity),
  paused: state === "paused",
  soldOut: state === "sold_out",
};
let isBuying = false;

// The visitor's clock only measures the time since the server read its own. That was before the page began to arrive,
// so the countdown is never early.
const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
const arrived = Date.now() - (performance.now() - (navigation?.responseStart ?? performance.now()));
const now = () => Number(document.documentElement.dataset.now) + Date.now() - arrived;

/** @returns {keyof typeof LABELS} */
function stateNow() {
  if (now() >= terms.ends) return "ended";
  if (terms.paused) return "paused";
  if (now() < terms.starts) return "upcoming";
  return terms.soldOut ? "sold_out" : "open";
}

/** @param {number} ms */
function countdown(ms) {
  const secs = Math.ceil(ms / 1000);
  const [days, time] = [Math.floor(secs / 86_400), new Date((secs % 86_400) * 1000).toISOString().slice(11, 19)];
  return days > 0 ? `${days}${t("d", "天")} ${time}` : time;
}

/**
 * Writing the same text again would have a screen reader say it again.
 * @param {Element | null} element
 * @param {string} text
 */
function write(element, text) {
  if (element && element.textContent !== text) element.textContent = text;
}

function draw() {
  const current = stateNow();
  const until = current === "upcoming" ? terms.starts : terms.ends;
  clock.hidden = current === "ended" || until === Infinity;
  if (!clock.hidden) {
    write(clock.firstElementChild, current === "upcoming" ? t("Starts in", "距开抢") : t("Ends in", "距结束"));
    write(clock.lastElementChild, countdown(until - now()));
  }
  if (isBuying) return;
  // One whose last attempt got no answer may hold the very unit that sold it out.
  const isUndecided = sessionStorage.getItem(`buy ${id}`) !== null;
  button.disabled = current !== "open" && !isUndecided;
  write(button, isUndecided ? t("Try again", "重试") : LABELS[current]);
}

async function watch() {
  for (;;) {
    await sleep(STOCK_EVERY_MS * (0.75 + Math.random() / 2));
    const voucher = !document.hidden && !isBuying && (await call("GET", `/v1/vouchers/${id}`).catch(() => null));
    if (voucher !== false) markStale(sale, voucher === null);
    if (!voucher) continue;
    // No one buys at a price that they were not shown.
    if (`${voucher.price} ${voucher.currency}` !== shown && !isBuying) return location.reload();
    const [starts, ...ends] = [voucher.starts_at, voucher.ends_at, voucher.valid_until].map(
      (time) => time && Date.parse(time),
    );
    Object.assign(terms, {
      starts: starts ?? 0,
      ends: Math.min(...ends.filter(Boolean)),
      paused: voucher.paused,
      soldOut: voucher.remaining === 0,
    });
    if (voucher.stock === null) continue;
    write(sale.querySelector("[data-remaining]"), voucher.remaining.toLocaleString("en"));
    write(sale.querySelector("[data-stock]"), voucher.stock.toLocaleString("en"));
    Object.assign(sale.querySelector("progress") ?? {}, { max: Math.max(voucher.stock, 1), value: voucher.remaining });
  }
}

/** The key outlives a reload, until the site has said yes or no. So one wish is never two orders. */
async function buy() {
  const key = sessionStorage.getItem(`buy ${id}`) ?? newKey();
  sessionStorage.setItem(`buy ${id}`, key);
  write(button, t("Buying…", "正在抢购…"));
  try {
    const onRetry = () => write(button, t("Still trying…", "仍在努力…"));
    const order = await send("POST", `/v1/vouchers/${id}/orders`, undefined, { key, attempts: ATTEMPTS, onRetry });
    sessionStorage.removeItem(`buy ${id}`);
    await leave(`/orders/${order.id}`);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    if (error.status === 401) signIn();
    if (!error.isUndecided && error.status !== 429) sessionStorage.removeItem(`buy ${id}`);
    terms.soldOut ||= error.code === "sold_out";
    const isSafe = error.isUndecided ? t(" Trying again cannot order twice.", "重试不会重复下单。") : "";
    Object.assign(problem, { hidden: false, textContent: inWords(error) + isSafe });
  }
}

button.addEventListener("click", async () => {
  if (!isSignedIn()) return signIn();
  button.disabled = isBuying = problem.hidden = true;
  await buy();
  isBuying = false;
  draw();
  button.focus();
});
draw();
setInterval(draw, 100);
watch();
