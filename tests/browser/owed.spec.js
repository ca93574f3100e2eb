// Refunds that fail, and disputes. The sandbox has neither, so these tests have a site with a gateway.
// That site also sends no text messages.

import { PRICE, startGateway } from "./support/gateway.js";
import { PHONE, test as base, expect, look, press } from "./support/index.js";
import { startSite } from "./support/site.js";

const test = base.extend({
  gateway: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      const gateway = await startGateway();
      await use(gateway);
      gateway.stop();
    },
    { scope: "worker" },
  ],
  site: [
    async ({ model, gateway }, use) => {
      const site = await startSite(model, [...gateway.flags, "--sms=off"]);
      await use(site);
      await site.stop();
    },
    { scope: "worker", timeout: 240_000 },
  ],
});

async function paidOrder(site, gateway, place) {
  const buyer = await site.user("Buyer");
  const voucher = await place.voucher({ price: PRICE, refundable: true });
  const { id } = await buyer.call("POST", `/vouchers/${voucher.id}/orders`);
  const payment = (await buyer.call("POST", `/orders/${id}/payments`)).id;
  await gateway.report(site, payment);
  return { id, buyer, payment };
}

/** An order whose whole refund was confirmed, and has failed afterwards. */
async function bouncedRefund(site, gateway, place, reason) {
  const order = await paidOrder(site, gateway, place);
  const { id, amount } = await order.buyer.call("POST", `/orders/${order.id}/refunds`, {});
  await expect.poll(async () => (await order.buyer.call("GET", `/orders/${order.id}`)).status).toBe("refunded");
  await gateway.report(site, order.payment, { refunds: [{ id, amount, status: "failed", reason }] });
  return order;
}

test("money that is owed is shown to everyone until it is retried or settled", async ({ site, gateway, open }) => {
  const place = await site.place("Owing Café");
  const clerk = await site.user("Clerk");
  await place.owner.call("PUT", `/places/${place.id}/staff/${clerk.id}`, { role: "staff" });
  const retried = await bouncedRefund(site, gateway, place, "insufficient_funds");
  const inCash = await bouncedRefund(site, gateway, place, "expired_card");

  const buyer = await open("/orders", retried.buyer, PHONE);
  await expect(buyer.locator("#orders .tag")).toHaveText(["Money owed"]);
  await buyer.getByRole("link", { name: "Two teas" }).click();
  await expect(buyer.locator("#status")).toHaveText("Money owed");
  await expect(buyer.locator("#owed")).toContainText(/owed to you: ¥9.9[^]*has failed[^]*Next automatic try/);
  await expect(buyer.locator("#retry")).toHaveCount(0);
  await look(buyer);

  const admin = await open("/admin/projections", site.admin, PHONE);
  await admin.getByRole("link", { name: "See what is owed" }).click();
  await expect(admin.locator("#orders li")).toHaveText([/The place must act/, /Next try/]);
  await look(admin);

  const staff = await open(`/manage/places/${place.id}/owed`, clerk, PHONE);
  await staff.getByRole("link", { name: "Two teas" }).last().click();
  await expect(staff.locator("#retry")).toBeVisible();
  await expect(staff.locator("#settle")).toHaveCount(0);
  await press(staff, "Retry refund");
  await expect(buyer.locator("#status")).toHaveText("Refunded");

  const owner = await open(`/orders/${inCash.id}`, place.owner, PHONE);
  await expect(owner.locator("#owed")).toContainText("will not be retried automatically");
  await look(owner);
  await press(owner, "I have returned it another way");
  await expect(owner.locator("#status")).toHaveText("Refunded");
  await expect(owner.locator(".facts")).toContainText("Returned another way");
  await admin.goto("/admin/projections");
  await expect(admin.locator("#money-owed")).toHaveCount(0);
});

test("a disputed order has no code until the place has won", async ({ site, gateway, open }) => {
  const place = await site.place("Disputed Café");
  const order = await paidOrder(site, gateway, place);
  const dispute = (status) => gateway.report(site, order.payment, { disputes: [{ id: "d1", amount: PRICE, status }] });
  await dispute("open");

  const buyer = await open(`/orders/${order.id}`, order.buyer, PHONE);
  await expect(buyer.locator("#status")).toHaveText("Disputed");
  await expect(buyer.locator("#order .qr, #code, #refund")).toHaveCount(0);
  await look(buyer);
  const owner = await open(`/manage/places/${place.id}/books`, place.owner, PHONE);
  await expect(owner.locator(".balances dd")).toHaveText(["¥0", "¥0", "¥0", "¥9.9"]);

  await dispute("won");
  await expect((await open(`/orders/${order.id}`, order.buyer)).locator("#code")).toBeVisible();
});

test("a payment that is on its way asks for no second one, and a second one is returned with its reason", async ({
  site,
  gateway,
  open,
}) => {
  const voucher = await (await site.place("Slow Café")).voucher({ price: PRICE });
  const buyer = await site.user("Buyer");
  const { id } = await buyer.call("POST", `/vouchers/${voucher.id}/orders`);
  const pay = async () => (await buyer.call("POST", `/orders/${id}/payments`)).id;
  const slow = await pay();
  const page = await open(`/paid/${id}`, buyer, PHONE);
  await expect(page.locator("#returned")).toContainText("do not pay again");
  await expect(page.getByRole("timer")).toHaveText(/^00:1[345]:\d\d$/);

  await gateway.report(site, slow, { status: "processing" });
  await expect(page.locator("#status")).toHaveText("Payment on its way");
  await expect(page.locator("#pay")).toHaveCount(0);
  await gateway.report(site, slow, { status: "closed" });
  await expect(page.locator("#status")).toHaveText("To pay");

  await gateway.report(site, await pay());
  await gateway.report(site, slow);
  await expect(page.locator(".facts")).toContainText("The order was paid twice");
});

test("a site without text messages offers no sign-in by phone", async ({ open }) => {
  const page = await open("/sign-in?by=phone");

  await expect(page.locator(".tabs a")).toHaveText(["Password", "New account"]);
  await expect(page.locator("[name=phone]")).toHaveCount(0);
});
