// A sale: its countdown, its stock, and the button.

import { Problem, call, newKey, send, sleep } from "./api.js";
import { leave } from "./forms.js";
import { find, isSignedIn, make, markStale, signIn } from "./page.js";
import { inWords, t } from "./words.js";

const STOCK_EVERY_MS = 1500;
const ATTEMPTS = 12;
/** After the terms have changed, the button waits this long, so a click that was meant for the old ones buys nothing. */
const READING_MS = 2000;
const LABELS = {
  open: t("Buy now", "立即抢购"),
  upcoming: t("Coming up", "即将开始"),
  paused: t("Paused", "已暂停"),
  sold_out: t("Sold out", "已售罄"),
  ended: t("Ended", "已结束"),
};

const [sale, button] = [find("#sale", HTMLElement), find("#buy", HTMLButtonElement)];
const [clock, problem] = [find("[data-clock]", HTMLElement), find(".problem", HTMLElement, sale)];
const { id, state, starts, ends } = sale.dataset;
/** The terms and their version are only ever replaced together, by a reload. */
const termsVersion = Number(sale.dataset.termsVersion);
/** Names in `sessionStorage`: the key and the terms version of an unanswered purchase, and the terms before a reload. */
const STORED = { key: `buy ${id}`, version: `buy version ${id}`, oldTerms: `old terms ${id}` };
const terms = {
  starts: Number(starts ?? 0),
  ends: Number(ends ?? Infinity),
  paused: state === "paused",
  soldOut: state === "sold_out",
};
let isBuying = false;
let isReading = false;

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
  const isUndecided = sessionStorage.getItem(STORED.key) !== null;
  button.disabled = isReading || (current !== "open" && !isUndecided);
  write(button, isUndecided ? t("Try again", "重试") : LABELS[current]);
}

/** @returns {Record<string, string>} What the page says of each term, by the term's label. */
function shownTerms() {
  const terms = [...document.querySelectorAll("[data-term]")];
  return Object.fromEntries(terms.map((term) => [term.getAttribute("data-term"), term.textContent]));
}

/** Never ends, so that the button stays locked until the new terms are shown. */
function loadNewTerms() {
  button.disabled = isBuying = true;
  sessionStorage.setItem(STORED.oldTerms, JSON.stringify(shownTerms()));
  location.reload();
  return new Promise(() => {});
}

/** Says what has changed, if this page was loaded for new terms. */
async function announceNewTerms() {
  const stored = sessionStorage.getItem(STORED.oldTerms);
  if (stored === null) return;
  sessionStorage.removeItem(STORED.oldTerms);
  const before = JSON.parse(stored);
  const after = shownTerms();
  const none = t("none", "无");
  const changes = Object.keys({ ...before, ...after })
    .filter((label) => before[label] !== after[label])
    .map((label) => `${label}${t(": ", "：")}${before[label] ?? none} → ${after[label] ?? none}`);
  const notice = find("#new-terms", HTMLElement);
  notice.hidden = false;
  notice.append(
    make("b", { textContent: inWords(new Problem(409, { code: "terms_changed" })) }),
    ...changes.map((textContent) => make("p", { textContent })),
  );
  notice.scrollIntoView({ block: "nearest" });
  isReading = true;
  await sleep(READING_MS);
  isReading = false;
}

async function watch() {
  for (;;) {
    await sleep(STOCK_EVERY_MS * (0.75 + Math.random() / 2));
    const voucher = !document.hidden && !isBuying && (await call("GET", `/v1/vouchers/${id}`).catch(() => null));
    if (voucher !== false) markStale(sale, voucher === null);
    if (!voucher) continue;
    if (voucher.terms_version > termsVersion && !isBuying) return loadNewTerms();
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

function forgetPurchase() {
  sessionStorage.removeItem(STORED.key);
  sessionStorage.removeItem(STORED.version);
}

/**
 * The key outlives a reload, until the site has said yes or no. So one wish is never two orders. A repeat has the terms
 * version that was shown at the first click, because a key is valid for only one request.
 */
async function buy() {
  const key = sessionStorage.getItem(STORED.key) ?? newKey();
  const body = { terms_version: Number(sessionStorage.getItem(STORED.version) ?? termsVersion) };
  sessionStorage.setItem(STORED.key, key);
  sessionStorage.setItem(STORED.version, String(body.terms_version));
  write(button, t("Buying…", "正在抢购…"));
  try {
    const onRetry = () => write(button, t("Still trying…", "仍在努力…"));
    const order = await send("POST", `/v1/vouchers/${id}/orders`, body, { key, attempts: ATTEMPTS, onRetry });
    forgetPurchase();
    await leave(`/orders/${order.id}`);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    if (error.status === 401) signIn();
    if (!error.isUndecided && error.status !== 429) forgetPurchase();
    if (error.code === "terms_changed") await loadNewTerms();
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
announceNewTerms();
draw();
setInterval(draw, 100);
watch();
