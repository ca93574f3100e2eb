// A sale: its countdown, its stock, the quantity and the button.

import { Problem, call, send, sleep } from "./api.js";
import { countdown, now } from "./clock.js";
import { showEntry } from "./entry.js";
import { leave, offerRemedy } from "./forms.js";
import { find, markStale, write } from "./page.js";
import { phaseOf } from "./phase.js";
import { beginAttempt, endAttempt, openAttempt } from "./purchase.js";
import { catchUp } from "./refresh.js";
import { isSignedIn, signIn } from "./session.js";
import { announceNewTerms, reloadForNewTerms } from "./terms.js";
import { money } from "./values.js";
import { inWords, t } from "./words.js";

const STOCK_EVERY_MS = 1500;
const ATTEMPTS = 12;
/** After the terms have changed, the button waits this long, so a click that was meant for the old ones buys nothing. */
const READING_MS = 2000;
const LABELS = {
  open: t("Buy now", "立即抢购"),
  upcoming: t("Coming up", "即将开始"),
  entering: t("Draw open", "抽签报名中"),
  drawing: t("Being drawn", "正在抽签"),
  paused: t("Paused", "已暂停"),
  sold_out: t("Sold out", "已售罄"),
  ended: t("Ended", "已结束"),
  closed: t("Closed", "已关闭"),
};
/** @type {Record<string, string>} What these refusals mean when more than one unit was asked for. */
const TOO_MANY = {
  sold_out: t("Not that many are left. Try fewer.", "剩余数量不足，请减少份数。"),
  limit_reached: t(
    "With what you have already, that is more than one person may have. Try fewer.",
    "加上已购的份数超过了限购数量，请减少份数。",
  ),
};

const [sale, button] = [find("#sale", HTMLElement), find("#buy", HTMLButtonElement)];
const [clock, problem] = [find("[data-clock]", HTMLElement), find(".problem", HTMLElement, sale)];
/** A sale in which an order can have only one unit has no such field. */
const quantity = /** @type {HTMLInputElement | null} */ (sale.querySelector("[name=quantity]"));
const { id } = sale.dataset;
/** The terms and their version are only ever replaced together, by a reload. */
const termsVersion = Number(sale.dataset.termsVersion);
/** The name in `sessionStorage` of the quantity that a visitor chose before they had signed in. */
const CHOSEN = `quantity ${id}`;
/** @type {import("./phase.js").Voucher} */
let voucher = JSON.parse(sale.dataset.voucher ?? "{}");
let isBuying = false;
let isReading = false;

/** @param {string} phase */
function showQuantity(phase) {
  if (!quantity?.form) return;
  const { form } = quantity;
  // A repeat must be the same request as the attempt that got no answer.
  const attempt = openAttempt(id);
  if (attempt) quantity.value = String(attempt.quantity ?? 1);
  quantity.readOnly = attempt !== null;
  form.hidden = !attempt && (voucher.draw?.drawn === false || !["open", "upcoming"].includes(phase));
  const total = Number(form.dataset.price) * quantity.valueAsNumber;
  write(form.querySelector("output"), quantity.validity.valid ? money(total, form) : "–");
}

function show() {
  const { name, until, caption } = phaseOf(voucher, now());
  clock.hidden = until === Infinity;
  if (!clock.hidden) {
    write(clock.firstElementChild, caption);
    write(clock.lastElementChild, countdown(until));
  }
  showEntry(voucher, name);
  showQuantity(name);
  if (isBuying) return;
  // One whose last attempt got no answer may hold the very unit that sold it out.
  const isUndecided = openAttempt(id) !== null;
  button.hidden = name === "entering";
  button.disabled = isReading || (name !== "open" && !isUndecided);
  write(button, isUndecided ? t("Try again", "重试") : LABELS[name]);
}

function loadNewTerms() {
  button.disabled = isBuying = true;
  return reloadForNewTerms();
}

async function watch() {
  for (;;) {
    await sleep(STOCK_EVERY_MS * (0.75 + Math.random() / 2));
    const fresh = !document.hidden && !isBuying && (await call("GET", `/v1/vouchers/${id}`).catch(() => null));
    if (fresh !== false) markStale(sale, fresh === null);
    if (!fresh) continue;
    if (fresh.terms_version > termsVersion && !isBuying) return loadNewTerms();
    voucher = fresh;
    find("#place-closed", HTMLElement).hidden = !fresh.place_closed;
    if (fresh.stock === null) continue;
    write(sale.querySelector("[data-remaining]"), fresh.remaining.toLocaleString("en"));
    write(sale.querySelector("[data-stock]"), fresh.stock.toLocaleString("en"));
    Object.assign(sale.querySelector("progress") ?? {}, { max: Math.max(fresh.stock, 1), value: fresh.remaining });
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
  const attempt = earlier ?? beginAttempt(id, termsVersion, quantity?.valueAsNumber ?? 1);
  write(button, t("Buying…", "正在抢购…"));
  try {
    const onRetry = () => write(button, t("Still trying…", "仍在努力…"));
    const body = { terms_version: attempt.termsVersion, quantity: attempt.quantity };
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
    const isSeveral = (attempt.quantity ?? 1) > 1;
    if (error.code === "sold_out" && !isSeveral) voucher.remaining = 0;
    Object.assign(problem, { hidden: false, textContent: (isSeveral && TOO_MANY[error.code]) || inWords(error) });
    offerRemedy(problem, error);
  }
}

button.addEventListener("click", async () => {
  if (quantity && !quantity.reportValidity()) return;
  if (!isSignedIn()) {
    if (quantity) sessionStorage.setItem(CHOSEN, quantity.value);
    return signIn();
  }
  button.disabled = isBuying = problem.hidden = true;
  await buy();
  isBuying = false;
  show();
  button.focus();
});

if (quantity) quantity.value = sessionStorage.getItem(CHOSEN) ?? quantity.value;
sessionStorage.removeItem(CHOSEN);
isReading = announceNewTerms();
sleep(READING_MS).then(() => (isReading = false));
show();
setInterval(show, 100);
watch();
