// A sale: its countdown, its stock, and the button.

import { Problem, call, send, sleep } from "./api.js";
import { countdown, now } from "./clock.js";
import { leave, offerRemedy } from "./forms.js";
import { find, make, markStale, write } from "./page.js";
import { beginAttempt, endAttempt, openAttempt } from "./purchase.js";
import { catchUp } from "./refresh.js";
import { isSignedIn, signIn } from "./session.js";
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
  closed: t("Closed", "已关闭"),
};

const [sale, button] = [find("#sale", HTMLElement), find("#buy", HTMLButtonElement)];
const [clock, problem] = [find("[data-clock]", HTMLElement), find(".problem", HTMLElement, sale)];
const { id, state, starts, ends } = sale.dataset;
/** The terms and their version are only ever replaced together, by a reload. */
const termsVersion = Number(sale.dataset.termsVersion);
/** The name in `sessionStorage` of the terms that were shown before a reload. */
const OLD_TERMS = `old terms ${id}`;
const terms = {
  starts: Number(starts ?? 0),
  ends: Number(ends ?? Infinity),
  paused: state === "paused",
  soldOut: state === "sold_out",
  placeClosed: state === "closed",
};
let isBuying = false;
let isReading = false;

/** @returns {keyof typeof LABELS} */
function stateNow() {
  if (terms.placeClosed) return "closed";
  if (now() >= terms.ends) return "ended";
  if (terms.paused) return "paused";
  if (now() < terms.starts) return "upcoming";
  return terms.soldOut ? "sold_out" : "open";
}

function draw() {
  const current = stateNow();
  const until = current === "upcoming" ? terms.starts : terms.ends;
  clock.hidden = current === "ended" || current === "closed" || until === Infinity;
  if (!clock.hidden) {
    write(clock.firstElementChild, current === "upcoming" ? t("Starts in", "距开抢") : t("Ends in", "距结束"));
    write(clock.lastElementChild, countdown(until));
  }
  if (isBuying) return;
  // One whose last attempt got no answer may hold the very unit that sold it out.
  const isUndecided = openAttempt(id) !== null;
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
  sessionStorage.setItem(OLD_TERMS, JSON.stringify(shownTerms()));
  location.reload();
  return new Promise(() => {});
}

/** Says what has changed, if this page was loaded for new terms. */
async function announceNewTerms() {
  const stored = sessionStorage.getItem(OLD_TERMS);
  if (stored === null) return;
  sessionStorage.removeItem(OLD_TERMS);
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
      placeClosed: voucher.place_closed,
    });
    find("#place-closed", HTMLElement).hidden = !voucher.place_closed;
    if (voucher.stock === null) continue;
    write(sale.querySelector("[data-remaining]"), voucher.remaining.toLocaleString("en"));
    write(sale.querySelector("[data-stock]"), voucher.stock.toLocaleString("en"));
    Object.assign(sale.querySelector("progress") ?? {}, { max: Math.max(voucher.stock, 1), value: voucher.remaining });
  }
}

/**
 * Tells whether an order has ended unused. If that cannot be read, it counts as open.
 * @param {string} order
 */
async function hasEnded(order) {
  const { status } = await call("GET", `/v1/orders/${order}`).catch(() => ({}));
  return ["expired", "cancelled", "refunded", "voided"].includes(status);
}

/** @returns {Promise<void>} */
async function buy() {
  const earlier = openAttempt(id);
  const attempt = earlier ?? beginAttempt(id, termsVersion);
  write(button, t("Buying…", "正在抢购…"));
  try {
    const onRetry = () => write(button, t("Still trying…", "仍在努力…"));
    const body = { terms_version: attempt.termsVersion };
    const order = await send("POST", `/v1/vouchers/${id}/orders`, body, {
      key: attempt.key,
      attempts: ATTEMPTS,
      onRetry,
    });
    endAttempt(id);
    // An earlier attempt may have made an order that has expired since. The buyer still wants the voucher.
    if (earlier && (await hasEnded(order.id))) return await buy();
    await leave(`/orders/${order.id}`);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    if (error.status === 401) signIn();
    if (!error.isUndecided && ![401, 429].includes(error.status)) endAttempt(id);
    if (error.code === "limit_reached") catchUp(["held"]);
    if (error.code === "terms_changed") await loadNewTerms();
    terms.soldOut ||= error.code === "sold_out";
    Object.assign(problem, { hidden: false, textContent: inWords(error) });
    offerRemedy(problem, error);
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
