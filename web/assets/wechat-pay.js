// WeChat Pay on an order's page: the QR code, and the dialog of WeChat's own browser.

import { Problem } from "./api.js";
import { find } from "./page.js";

const BRIDGE_READY_WITHIN_MS = 15_000;

/** @typedef {{invoke(name: string, parameters: object, answered: (answer: {err_msg?: string}) => void): void}} Bridge */

/** @param {string} image A `data:` URL. */
export function showCode(image) {
  const dialog = document.getElementById("scan");
  // The order may have been paid or have ended while the code was being made.
  if (!(dialog instanceof HTMLDialogElement) || !document.querySelector("[data-pay]")) return;
  find("img", HTMLImageElement, dialog).src = image;
  dialog.showModal();
}

// The code is shown only while the order can be paid, and with the order's present deadline.
document.addEventListener("refreshed", () => {
  const dialog = document.getElementById("scan");
  if (!(dialog instanceof HTMLDialogElement)) return;
  const deadline = document.querySelector("#deadline [data-countdown]")?.getAttribute("data-countdown");
  if (deadline) find("[data-countdown]", HTMLElement, dialog).dataset.countdown = deadline;
  else dialog.close();
});

/**
 * Takes the code with which WeChat's consent page has come back out of the address. A code works once, so one that this
 * tab has seen before is not returned. It can come again through the history, or through the link to the other language.
 * @returns {{code: string | undefined} | undefined} `undefined` unless the buyer has just come back from that page.
 */
export function takeConsent() {
  const address = new URL(location.href);
  if (address.searchParams.get("state") !== "pay") return undefined;
  const code = address.searchParams.get("code") ?? undefined;
  address.searchParams.delete("code");
  address.searchParams.delete("state");
  // A browser keeps the consent page's `#wechat_redirect` over the redirect.
  address.hash = "";
  history.replaceState(history.state, "", address);
  if (code && sessionStorage.getItem(`wechat code ${code}`)) return undefined;
  if (code) sessionStorage.setItem(`wechat code ${code}`, "used");
  return { code };
}

/**
 * WeChat adds its bridge to a page some time after the page has begun to load.
 * @returns {Promise<Bridge>}
 */
export function bridgeWhenReady() {
  const bridge = () => Reflect.get(window, "WeixinJSBridge");
  return new Promise((resolve, reject) => {
    if (bridge()?.invoke) return resolve(bridge());
    document.addEventListener("WeixinJSBridgeReady", () => resolve(bridge()), { once: true });
    setTimeout(() => reject(new Problem(409, { code: "wechat_not_ready" })), BRIDGE_READY_WITHIN_MS);
  });
}

/**
 * Opens WeChat's dialog. Even its `ok` is only a hint: the order is paid when WeChat Pay has told the site.
 * @param {Bridge} bridge
 * @param {object} parameters
 * @returns {Promise<"ok" | "cancel" | "fail">}
 */
export const openDialog = (bridge, parameters) =>
  new Promise((resolve) =>
    bridge.invoke("getBrandWCPayRequest", parameters, ({ err_msg: outcome = "" }) =>
      resolve(outcome.endsWith(":ok") ? "ok" : outcome.endsWith(":cancel") ? "cancel" : "fail"),
    ),
  );
