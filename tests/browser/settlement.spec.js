// Paying with WeChat Pay and Alipay, statements and bills. These tests have a site with both providers.

import { PHONE, test as base, expect, fill, look, press } from "./support/index.js";
import { startSite } from "./support/site.js";
import { startWechat } from "./support/wechat.js";

const ON_PHONE = { ...PHONE, userAgent: "Mozilla/5.0 (iPhone) Mobile/15E148 Safari/604.1" };
const IN_WECHAT = { ...PHONE, userAgent: "Mozilla/5.0 (iPhone) Mobile/15E148 MicroMessenger/8.0.50" };

const test = base.extend({
  wechat: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      const wechat = await startWechat();
      await use(wechat);
      wechat.stop();
    },
    { scope: "worker" },
  ],
  site: [
    async ({ model, wechat }, use) => {
      const site = await startSite(model, wechat.flags);
      await use(site);
      await site.stop();
    },
    { scope: "worker", timeout: 240_000 },
  ],
});

async function unpaidOrder(site, terms) {
  const place = await site.place("Scan Café");
  const buyer = await site.user("Buyer");
  const { id } = await buyer.call("POST", `/vouchers/${(await place.voucher(terms)).id}/orders`);
  return { id, path: `/orders/${id}`, buyer, place };
}

test("a buyer tries each way to pay, and the page notices the scan of its code", async ({ site, wechat, open }) => {
  const { path, buyer } = await unpaidOrder(site);
  const page = await open(path, buyer, ON_PHONE);
  const ways = ["Pay with WeChat Pay", "Pay with Alipay", "Scan with WeChat on another phone"];
  await expect(page.locator("[data-pay]")).toHaveText(ways);

  for (const [way, cashier] of [
    [ways[0], "/h5?"],
    [ways[1], "/alipay?"],
  ]) {
    await press(page, way);
    await page.waitForURL((url) => url.href.startsWith(wechat.url + cashier));
    await expect(page.locator("body")).toHaveText(`Referer: ${site.url}/`);
    await page.goBack();
    await expect(page.locator("#returned")).toContainText("do not pay again");
  }

  await press(page, ways[2]);
  const code = page.getByRole("img", { name: "The QR code for WeChat Pay" });
  await expect.poll(() => code.evaluate((image) => image.naturalWidth)).toBeGreaterThan(0);
  await look(page);
  await wechat.pay();
  await expect(page.locator("#status")).toHaveText("Ready to use");
  await expect(code).toBeHidden();
});

test("inside WeChat, a buyer pays in its dialog at the second try", async ({ site, wechat, open }) => {
  const { path, buyer } = await unpaidOrder(site);
  const page = await open(path, buyer, IN_WECHAT);
  const before = wechat.trades.length;
  async function answerDialog(outcome) {
    await Promise.all([page.waitForEvent("load"), page.locator("#pay").click()]);
    await expect(page.locator("#pay")).toHaveAttribute("aria-busy", "true");
    await expect(page).toHaveURL(path);
    const showDialog = (outcome) =>
      new Promise((resolve) => {
        globalThis.WeixinJSBridge = {
          invoke(name, parameters, answer) {
            answer({ err_msg: `get_brand_wcpay_request:${outcome}` });
            resolve([name, parameters.package]);
          },
        };
        document.dispatchEvent(new Event("WeixinJSBridgeReady"));
      });
    expect(await page.evaluate(showDialog, outcome)).toEqual(["getBrandWCPayRequest", "prepay_id=wx1"]);
  }
  await expect(page.locator("[data-pay]")).toHaveText(["Pay ¥9.9"]);

  await answerDialog("cancel");
  await expect(page.locator("#toasts")).toContainText("You have not paid");
  await page.reload();
  await answerDialog("ok");
  await expect(page.locator("#returned")).toBeVisible();
  await wechat.pay();

  await expect(page.locator("#status")).toHaveText("Ready to use");
  expect(wechat.trades.slice(before).map((trade) => trade.payer.openid)).toEqual(["the-buyer", "the-buyer"]);
});

test("an order that no provider takes says so", async ({ site, open }) => {
  const { path, buyer } = await unpaidOrder(site, { currency: "EUR" });
  const page = await open(path, buyer);

  await expect(page.locator("#no-way")).toContainText("None of this site’s payment providers");
  await expect(page.locator("[data-pay]")).toHaveCount(0);
});

test("an admin sets a place's terms and records its transfers", async ({ site, open }) => {
  const place = await site.place("Ledger Café");
  const page = await open(`/admin/statements/${place.id}`, site.admin, PHONE);
  async function submit(panel, values, button) {
    await page.locator(`${panel} summary`).click();
    await fill(page.locator(panel), values);
    await press(page.locator(panel), button);
  }

  await submit("#commission", { bps: "2.5%" }, "Save");
  await expect(page.locator("#rate")).toContainText("2.5% This place’s own rate");
  await submit("#account-wechat", { account: "1900000002" }, "Save");
  await expect(page.locator("#terms .facts")).toContainText("1900000002");
  await submit("#record", { amount: "-¥1,200.50", reference: "<b>17</b>" }, "Record");
  await expect(page.locator("#transfers li")).toHaveText([/<b>17<\/b>[^]*From the place to the site[^]*-¥1,200.5/]);
  await expect(page.locator(".outstanding .price")).toHaveText("¥1,200.5");
  await look(page);
  await press(page, "Withdraw");
  await expect(page.locator(".outstanding .price")).toHaveText("¥0");
  await expect(page.locator("#transfers button")).toHaveCount(0);

  await page.getByRole("link", { name: "All places" }).click();
  await expect(page.locator("#places")).toContainText("Ledger Café");
  await look(page);
});

test("an admin fetches a bill, and resolves the payment that the site does not know", async ({
  site,
  wechat,
  open,
}) => {
  wechat.billed.push(["0", "4200001", "0123456789ab7def8123456789abcdef", "SUCCESS", "9.90", "", "", "", "", "0.06"]);
  const page = await open("/admin/bills", site.admin, PHONE);

  await page.getByText("Fetch a day again").click();
  // Yesterday's bill is not ready in the morning.
  await fill(page, { day: new Date(Date.now() - 3 * 86_400_000).toISOString().slice(0, 10) });
  await press(page, "Fetch");

  await expect(page.locator("#bills tr").last()).toContainText(/Matched[^]*¥9.9[^]*¥0.06/);
  await expect.poll(async () => (await site.admin.call("GET", "/admin/differences")).items.length).toBe(1);
  await page.goto("/admin");
  await page.getByRole("link", { name: "A provider’s bill differs" }).click();
  await expect(page.locator("#differences li")).toHaveText([/Unknown to this site[^]*4200001/]);
  await look(page);
  await press(page, "Resolve");
  await expect(page.locator("#differences")).toHaveText("No difference is open.");
  await page.getByRole("link", { name: "Resolved" }).click();
  await expect(page.locator("#differences li")).toHaveText([/Unknown to this site/]);
});
