// Takes a voucher at the counter: by camera, from a photo, or typed.

import { Problem, call, send, sleep } from "./api.js";
import { act } from "./forms.js";
import { find, make, toast } from "./page.js";
import { isSecondTap, setPressed } from "./toggle.js";
import { inWords, t } from "./words.js";

const FRAME_EVERY_MS = 300;
const VIDEO_SIDE = 640;
const PHOTO_SIDE = 1024;
/** The name in `sessionStorage` of a further redemption that the cashier has confirmed, and that has had no answer. */
const CONFIRMED = "confirmed redemption";

const form = find("#redeem", HTMLFormElement);
const [video, camera] = [find("video", HTMLVideoElement), find("#camera", HTMLElement)];
const [code, photo] = [find("[name=code]", HTMLInputElement), find("[type=file]", HTMLInputElement)];
const quantity = find("[name=quantity]", HTMLInputElement);
const redeemed = find("#redeemed", HTMLElement);
const undo = find("#undo", HTMLElement);
const { place } = form.dataset;

/** @param {string} detail */
const trouble = (detail) => new Problem(400, { code: "", detail });

/**
 * The server reads it, since most browsers cannot.
 * @param {CanvasImageSource} source
 * @param {[number, number]} size
 * @param {number} side
 * @returns {Promise<string | null>}
 */
async function read(source, [width, height], side) {
  const scale = Math.min(1, side / Math.max(width, height));
  const canvas = make("canvas", { width: width * scale, height: height * scale });
  canvas.getContext("2d")?.drawImage(source, 0, 0, canvas.width, canvas.height);
  const body = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.6));
  return body && (await call("POST", `/v1/places/${place}/scans`, { body })).code;
}

/**
 * Says what the voucher is worth, with a warning if part of its price has gone back to the buyer.
 * @param {{amount: number, refunded_amount: number, currency: string, decimals: number}} redemption
 */
function showValue({ amount, refunded_amount: refunded, currency, decimals }) {
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  const format = new Intl.NumberFormat(t("en", "zh"), { style: "currency", currency, ...digits });
  const [worth, returned, price] = [amount, refunded, amount + refunded].map((it) =>
    format.format(it / 10 ** decimals),
  );
  redeemed.classList.toggle("good", refunded === 0);
  find("b", HTMLElement, redeemed).textContent =
    refunded > 0 ? t("Redeemed, but partly refunded", "核销成功，但已部分退款") : t("Redeemed", "核销成功");
  find("[data-value]", HTMLElement, redeemed).textContent =
    refunded > 0
      ? t(
          `Worth only ${worth}: ${returned} of ${price} was refunded.`,
          `仅剩 ${worth}：${price} 中已退款 ${returned}。`,
        )
      : t(`Paid: ${price}`, `实付 ${price}`);
}

/**
 * Says how many units were taken and are left, unless the order had only one.
 * @param {{quantity: number, redeemed_quantity: number, unused_quantity: number}} redemption
 */
function showUnits({ quantity: taken, redeemed_quantity: used, unused_quantity: left }) {
  const units = find("[data-units]", HTMLElement, redeemed);
  units.hidden = used + left === 1;
  units.textContent = t(
    `${taken} ${taken === 1 ? "unit" : "units"} redeemed, ${left} left`,
    `本次核销 ${taken} 份，剩余 ${left} 份`,
  );
}

/**
 * Links to the order if this place has sold it. A branch may redeem another place's order, but cannot open it.
 * @param {{order_id: string, voucher_id: string}} redemption
 */
async function linkToOrder({ order_id: order, voucher_id: voucher }) {
  const link = find("a", HTMLAnchorElement, redeemed);
  Object.assign(link, { href: `/orders/${order}`, hidden: "inChain" in form.dataset });
  if (link.hidden) link.hidden = (await call("GET", `/v1/vouchers/${voucher}`).catch(() => ({}))).place_id !== place;
}

async function undoRedemption() {
  if (!confirm(t("Undo this redemption?", "确定撤销这次核销？"))) return;
  await send("DELETE", `/v1/redemptions/${undo.dataset.redemption}`);
  redeemed.hidden = true;
  toast(t("The redemption is undone", "已撤销核销"));
}

/**
 * Redeems units of a code. If the code has been used before, the cashier is asked first, so that scanning it twice does
 * not spend two units.
 * @param {{code: string, quantity: number, place_id?: string}} body
 * @returns {Promise<any>} The redemption, or `undefined` if the cashier has declined.
 */
async function spend(body) {
  // The repeat of a confirmed request must be the same request, so that it keeps its key and cannot be done twice.
  if (sessionStorage.getItem(CONFIRMED) !== JSON.stringify(body)) {
    sessionStorage.removeItem(CONFIRMED);
    try {
      return await send("POST", "/v1/redemptions", { ...body, only_first: true });
    } catch (error) {
      if (!(error instanceof Problem) || error.code !== "partly_redeemed") throw error;
      const question = t(`Redeem ${body.quantity} more?`, `确定再核销 ${body.quantity} 份？`);
      if (!confirm(`${inWords(error)}\n${question}`)) return undefined;
    }
    sessionStorage.setItem(CONFIRMED, JSON.stringify(body));
  }
  try {
    const done = await send("POST", "/v1/redemptions", body);
    sessionStorage.removeItem(CONFIRMED);
    return done;
  } catch (error) {
    if (!(error instanceof Problem && error.mayBeDone)) sessionStorage.removeItem(CONFIRMED);
    throw error;
  }
}

async function redeem() {
  if (!quantity.reportValidity()) return;
  const done = await spend({ code: code.value, quantity: quantity.valueAsNumber, place_id: place }).catch((error) => {
    throw error.status === 404
      ? trouble(t("No paid voucher has this code. Check it again.", "没有找到这个券码，请核对后重试。"))
      : error;
  });
  if (!done) return;
  redeemed.hidden = false;
  find("[data-title]", HTMLElement, redeemed).textContent = done.title;
  showUnits(done);
  showValue(done);
  undo.dataset.redemption = done.id;
  linkToOrder(done);
  form.reset();
  navigator.vibrate?.(80);
}

/**
 * The last success must not stand beside the next refusal.
 * @param {HTMLElement} source
 * @param {() => Promise<unknown>} work
 */
function attempt(source, work) {
  redeemed.hidden = true;
  act(source, work);
}

function stopCamera() {
  if (video.srcObject instanceof MediaStream) video.srcObject.getTracks().forEach((track) => track.stop());
  Object.assign(video, { srcObject: null, hidden: true });
  setPressed(camera, false);
}

async function startCamera() {
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
    video.hidden = false;
    await video.play();
  } catch {
    stopCamera();
    throw trouble(
      t(
        "The camera cannot be used. Allow it for this site, use a photo, or type the code.",
        "无法使用摄像头。请允许本站使用，或改用照片、手动输入。",
      ),
    );
  }
  setPressed(camera, true);
  watch(video.srcObject);
}

/** @param {MediaProvider | null} stream */
async function watch(stream) {
  while (video.srcObject === stream) {
    const found = await read(video, [video.videoWidth, video.videoHeight], VIDEO_SIDE).catch((error) => error);
    if (video.srcObject !== stream) return;
    // A node that is busy gets the next frame.
    if (found && ![429, 503].includes(found.status)) {
      stopCamera();
      if (found instanceof Error) return attempt(form, () => Promise.reject(found));
      code.value = found;
      return attempt(form, redeem);
    }
    await sleep(FRAME_EVERY_MS);
  }
}

/** @param {File} file */
async function redeemPhoto(file) {
  const picture = await createImageBitmap(file).catch(() => null);
  const found = picture && (await read(picture, [picture.width, picture.height], PHOTO_SIDE));
  if (!found)
    throw trouble(t("This photo shows no voucher’s code. Try from closer.", "照片中没有识别到券码，请靠近一些重拍。"));
  code.value = found;
  await redeem();
}

form.addEventListener("submit", () => attempt(form, redeem));
undo.addEventListener("click", () => act(undo, undoRedemption));
camera.addEventListener("click", () => {
  if (isSecondTap(camera)) return;
  if (video.srcObject) stopCamera();
  else attempt(camera, startCamera);
});
photo.addEventListener("change", () => {
  const file = photo.files?.[0];
  photo.value = "";
  if (file) attempt(form, () => redeemPhoto(file));
});
