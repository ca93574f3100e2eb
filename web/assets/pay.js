// An order's page: its countdown, and the way to the provider's checkout.

import { send } from "./api.js";
import "./clock.js";
import { act, leave } from "./forms.js";
import { find, on } from "./page.js";
import { endAttempt, openAttempt } from "./purchase.js";
import { catchUp } from "./refresh.js";

// A buyer who has found the order of an unanswered purchase has their answer.
const { voucher, created } = find("#order", HTMLElement).dataset;
if (Number(created) >= (openAttempt(voucher)?.at ?? Infinity)) endAttempt(voucher);

on("click", "[data-pay]", (button) =>
  act(button, async () => {
    const order = button.dataset.pay;
    const { id, checkout_url: address } = await send("POST", `/v1/orders/${order}/payments`).catch(async (error) => {
      if (error.status === 409) await catchUp();
      throw error;
    });
    // The sandbox's is a page of this site, which the visitor may know by another name than its public one.
    if (address === `${document.documentElement.dataset.publicUrl}/checkout/${id}`)
      await leave(`/checkout/${id}?order=${order}`);
    else if (/^https?:/.test(address)) await leave(address);
    // An app's own address leaves this page open.
    else location.assign(address);
  }),
);
