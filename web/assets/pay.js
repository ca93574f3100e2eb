// Takes a buyer to the provider's checkout.

import { send } from "./api.js";
import { act, leave } from "./forms.js";
import { on } from "./page.js";

on("click", "[data-pay]", (button) =>
  act(button, async () => {
    const order = button.dataset.pay;
    const { id, checkout_url: address } = await send("POST", `/v1/orders/${order}/payments`);
    // The sandbox's is a page of this site, which the visitor may know by another name than its public one.
    if (address === `${document.documentElement.dataset.publicUrl}/checkout/${id}`)
      await leave(`/checkout/${id}?order=${order}`);
    else if (/^https?:/.test(address)) await leave(address);
    // An app's own address leaves this page open.
    else location.assign(address);
  }),
);
