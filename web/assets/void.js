// Voids a voucher, after a question that names the fee and the refund.

import { Problem } from "./api.js";
import { act, submit } from "./forms.js";
import { find, on } from "./page.js";
import { valuesOf } from "./values.js";
import { t } from "./words.js";

/**
 * Writes an amount in the way that the server wrote zero in the same currency, such as "¥0" or "£0.00".
 * @param {number} amount In minor units.
 * @param {HTMLFormElement} form
 */
function money(amount, form) {
  const { zero = "0" } = form.dataset;
  const decimals = Number(form.dataset.decimals);
  const digits = { minimumFractionDigits: zero.endsWith("00") ? decimals : 0, maximumFractionDigits: decimals };
  return zero.replace(/\d[\d.]*$/, (amount / 10 ** decimals).toLocaleString("en", digits));
}

/** @param {HTMLFormElement} form */
async function voidVoucher(form) {
  const left = Number(find("#left", HTMLElement).dataset.amount);
  const { fee } = valuesOf(form);
  if (!(fee <= left)) {
    const detail = t(`must be from 0 to ${money(left, form)}`, `应在 0 到 ${money(left, form)} 之间`);
    throw new Problem(422, { code: "invalid", errors: [{ field: "fee", detail }] });
  }
  const kept = money(fee, form);
  const refund = money(left - fee, form);
  form.dataset.confirm = t(
    `Void this voucher? The place keeps a fee of ${kept}, and the buyer is refunded ${refund}. This cannot be undone.`,
    `确定作废这张券？商家收取手续费 ${kept}，退还买家 ${refund}。此操作无法撤销。`,
  );
  await submit(form);
}

on("submit", "[data-void]", (form) => act(form, () => voidVoucher(/** @type {HTMLFormElement} */ (form))));
