// Voids a voucher, after a question that names the fee and the refund.

import { Problem } from "./api.js";
import { act, submit } from "./forms.js";
import { find, on } from "./page.js";
import { money, valuesOf } from "./values.js";
import { t } from "./words.js";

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
