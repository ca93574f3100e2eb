// An order's page: its countdown, and the ways to pay.

import { Problem, send, sleep } from "./api.js";
import "./clock.js";
import { act, leave } from "./forms.js";
import { find, on, toast } from "./page.js";
import { endAttempt, openAttempt } from "./purchase.js";
import { catchUp } from "./refresh.js";
import { bridgeWhenReady, openDialog, showCode, takeConsent } from "./wechat-pay.js";
import { inWords, t } from "./words.js";

// A buyer who has found the order of an unanswered purchase has their answer.
const { voucher, created } = find("#order", HTMLElement).dataset;
if (Number(created) >= (openAttempt(voucher)?.at ?? Infinity)) endAttempt(voucher);

const TELL_OF_LINE_AFTER_MS = 2000;
/** The button stays busy while WeChat's dialog opens. It is then free again, because the dialog may never answer. */
const DIALOG_OPENS_WITHIN_MS = 3000;

/**
 * Starts a payment. While the provider's line is long, this keeps the buyer's place in it and says so.
 * @param {HTMLElement} button It names the order, and the way to pay.
 * @param {string} [code] From WeChat's consent page.
 * @returns {Promise<{id: string, checkout_url: string, code_image?: string, bridge: object}>}
 */
async function startPayment(button, code) {
  const { pay: order, provider, method } = button.dataset;
  const note = find("#payment-line", HTMLElement);
  const deadline = find("#deadline", HTMLElement);
  const tell = () => {
    note.textContent = inWords(new Problem(429, { code: "payment_queue" }));
    // The deadline moves while the buyer waits, so the one on the page is no longer true.
    deadline.hidden = true;
  };
  const timer = setTimeout(tell, TELL_OF_LINE_AFTER_MS);
  try {
    for (;;) {
      try {
        return await send("POST", `/v1/orders/${order}/payments`, { provider, method, wechat_code: code });
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
        const field = error.body.errors?.[0]?.field;
        if (field === "wechat_code") throw new Problem(422, { code: "wechat_code_spent" });
        // The order has changed since the page showed it, or the site's providers have.
        if (error.status === 409 || field) await catchUp();
        if (field) throw new Problem(409, { code: "no_payment_method" });
        if (error.code !== "payment_queue") throw error;
        tell();
        await sleep(1000);
      }
    }
  } finally {
    clearTimeout(timer);
    note.textContent = "";
    deadline.hidden = false;
  }
}

/** From now on, and also after the Back button or a reload, the page warns against paying twice. */
function noteCheckout() {
  const address = new URL(location.href);
  address.searchParams.set("from", "checkout");
  history.replaceState(history.state, "", address);
}

/** @param {HTMLElement} button */
async function pay(button) {
  const { id, checkout_url: address, code_image: image } = await startPayment(button);
  // The sandbox's is a page of this site, which the visitor may know by another name than its public one.
  if (address === `${document.documentElement.dataset.publicUrl}/checkout/${id}`)
    return leave(`/checkout/${id}?order=${button.dataset.pay}`);
  noteCheckout();
  if (image) showCode(image);
  else if (/^https?:/.test(address)) await leave(address);
  // An app's own address leaves this page open.
  else location.assign(address);
}

/**
 * WeChat's consent page comes back to this one at once. It replaces this page in the history, so that the Back button
 * leaves the order. The button stays busy until then.
 * @param {string} address
 */
function askWechatWhoPays(address) {
  location.replace(address);
  return new Promise((resolve) => addEventListener("pageshow", resolve, { once: true }));
}

/** @param {"ok" | "cancel" | "fail"} outcome */
async function showOutcome(outcome) {
  if (outcome === "cancel")
    return toast(t("You have not paid. The order is still held.", "已取消支付，订单仍为你保留。"));
  if (outcome === "fail") toast(t("WeChat could not finish the payment.", "微信支付未能完成。"));
  noteCheckout();
  await catchUp();
}

/**
 * @param {HTMLElement} button
 * @param {string | undefined} code
 */
async function payInWechat(button, code) {
  const bridge = await bridgeWhenReady();
  const { bridge: parameters } = await startPayment(button, code);
  await Promise.race([openDialog(bridge, parameters).then(showOutcome), sleep(DIALOG_OPENS_WITHIN_MS)]);
}

on("click", "[data-pay]", (button) => {
  // One way at a time.
  if (document.querySelector("[data-pay][aria-busy=true]")) return;
  const { consent } = button.dataset;
  act(button, () => (consent ? askWechatWhoPays(consent) : pay(button)));
});

const consent = takeConsent();
const inWechat = document.querySelector("[data-consent]");
if (consent && inWechat instanceof HTMLElement) act(inWechat, () => payInWechat(inWechat, consent.code));
