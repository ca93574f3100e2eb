import { readFile, writeFile } from "node:fs/promises";

import { PHONE, expect, fill, look, paidOrder, press, test } from "./support/index.js";

test("a merchant puts a voucher on sale, and a visitor signs up, buys, pays and is scanned", async ({ site, open }) => {
  const place = await site.place("Corner Café");
  const merchant = await open(`/manage/places/${place.id}/vouchers`, place.owner, { permissions: ["camera"] });
  await merchant.getByText("New voucher").click();
  await fill(merchant, { title: "Two teas", price: "１２,５０", stock: "3" });
  await press(merchant, "Put it on sale");
  await expect(merchant.locator("#taken")).toHaveText("0");

  const buyer = await open(`/vouchers/${merchant.url().split("/").at(-1)}`, null, PHONE);
  await expect(buyer.locator(".price")).toHaveText("¥12.5");
  await press(buyer, "Buy now");
  await buyer.getByRole("link", { name: "New account" }).click();
  await fill(buyer, { username: "first-buyer", password: " with spaces " });
  await press(buyer, "Open the account");
  await buyer.waitForURL(/\/vouchers\/[^?]*$/);
  expect(await buyer.evaluate(() => document.cookie)).not.toContain("plaza_session");
  await press(buyer, "Buy now");
  await expect(buyer.locator("#status")).toHaveText("To pay");
  await look(buyer);
  await expect(merchant.locator("#taken")).toHaveText("1");
  await look(merchant);
  await press(buyer, "Pay ¥12.5");
  await buyer.waitForURL(/checkout/);
  await look(buyer);
  await press(buyer, "Pay with play money");
  await expect(buyer.locator("#status")).toHaveText("Ready to use");
  await look(buyer);
  const code = await buyer.locator("#code").textContent();

  // Chromium's stand-in for a camera needs even sides.
  const clip = { x: 0, y: 0, width: 368, height: 640 };
  await writeFile(`${site.dir}/camera.mjpeg`, await buyer.screenshot({ type: "jpeg", clip }));
  await merchant.getByRole("link", { name: "Redeem" }).click();
  await press(merchant, "Scan with the camera");
  await expect(merchant.locator("#redeemed")).toBeVisible();
  await expect(merchant.locator("#redeemed")).toContainText("Two teas");
  await expect(buyer.locator("#status")).toHaveText("Used");
  await fill(merchant, { code: code.toLowerCase().replaceAll("-", " ") });
  await press(merchant, "Redeem");
  await expect(merchant.getByRole("alert")).toContainText("has been used already");
  await expect(merchant.locator("#redeemed")).toBeHidden();
  await merchant.refused(409);
  await look(merchant);
});

test("the countdown follows the server's clock, and the stock follows other buyers", async ({ site, open }) => {
  const [place, page] = [await site.place("Clock Café"), await open("/vouchers")];
  const voucher = await place.voucher({ stock: 1, starts_at: new Date(Date.now() + 3_600_000) });
  await page.clock.setSystemTime(Date.now() + 86_400_000);
  await page.goto(`/vouchers/${voucher.id}`);
  await expect(page.getByRole("timer")).toHaveText(/^00:5\d:\d\d$/);
  await expect(page.locator("#buy")).toBeDisabled();

  await place.owner.call("PATCH", `/vouchers/${voucher.id}`, { starts_at: new Date(Date.now() + 2500) });
  await expect(page.locator("#buy")).toBeEnabled();
  await place.owner.call("POST", `/vouchers/${voucher.id}/orders`);
  await expect(page.locator("[data-remaining]")).toHaveText("0");
  await expect(page.locator("#buy")).toHaveText("Sold out");
});

test("the button locks, and a purchase whose answer is lost is repeated with its key", async ({ site, open }) => {
  const [voucher, buyer, keys] = [await (await site.place("Key Café")).voucher(), await site.user(), []];
  const page = await open(`/vouchers/${voucher.id}`, buyer);
  await page.route("**/v1/vouchers/*/orders", async (route) => {
    keys.push(route.request().headers()["idempotency-key"]);
    if (keys.length > 1) return route.continue();
    await route.fetch();
    await expect(page.locator("#buy")).toBeDisabled();
    await route.abort("connectionreset");
  });

  await page.locator("#buy").dblclick();

  await expect(page.locator("#status")).toHaveText("To pay");
  await page.refused("ERR_CONNECTION_RESET");
  expect(keys).toEqual([expect.any(String), keys[0]]);
  await page.getByRole("link", { name: "My orders" }).first().click();
  await expect(page.locator("#orders li")).toHaveCount(1);
});

test("terms that change while the page is open are shown, and never bought unseen", async ({ site, open }) => {
  const place = await site.place("Terms Café");
  const voucher = await place.voucher({ refundable: true });
  const change = (terms) => place.owner.call("PATCH", `/vouchers/${voucher.id}`, terms);
  const buyer = await site.user();
  const page = await open(`/vouchers/${voucher.id}`, buyer, PHONE);
  await change({ title: "One tea" });
  await expect(page.locator("#new-terms")).toContainText("Title: Two teas → One tea");

  const purchases = [];
  await page.route("**/v1/vouchers/*/orders", async (route) => {
    purchases.push({ ...route.request().postDataJSON(), key: route.request().headers()["idempotency-key"] });
    if (purchases.length === 1) await change({ price: 1990, refundable: false });
    await route.continue();
  });
  await press(page, "Buy now");

  await expect(page.locator("#new-terms")).toContainText(/have changed.*¥9.9 → ¥19.9.*Only by asking the place/);
  await page.refused(409);
  await expect(page.locator(".price")).toHaveText("¥19.9");
  expect((await buyer.call("GET", "/me/orders")).items).toEqual([]);
  await look(page);
  await press(page, "Buy now");
  await expect(page.locator("#pay")).toHaveText("Pay ¥19.9");
  expect(purchases.map((purchase) => purchase.terms_version)).toEqual([2, 3]);
  expect(purchases[1].key).not.toBe(purchases[0].key);
});

test("a purchase whose answer was lost is found again after the terms have changed", async ({ site, open }) => {
  const place = await site.place("Lost Café");
  const voucher = await place.voucher();
  const buyer = await site.user();
  const page = await open(`/vouchers/${voucher.id}`, buyer);
  await page.route("**/v1/vouchers/*/orders", (route) => route.fetch(), { times: 1 });
  await press(page, "Buy now");
  await expect.poll(async () => (await buyer.call("GET", "/me/orders")).items).toHaveLength(1);
  await place.owner.call("PATCH", `/vouchers/${voucher.id}`, { price: 1990 });

  await page.reload();
  await expect(page.locator(".price")).toHaveText("¥19.9");
  await press(page, "Try again");

  await expect(page.locator("#pay")).toHaveText("Pay ¥9.9");
  expect((await buyer.call("GET", "/me/orders")).items).toHaveLength(1);
});

test("staff void a voucher for a fee, and the books tell what is earned from what is unused", async ({
  site,
  open,
}) => {
  const place = await site.place("Void Café");
  const voucher = await place.voucher();
  const voided = await paidOrder(site, voucher);
  const used = await paidOrder(site, voucher);
  await paidOrder(site, voucher);
  const { redemption_code: code } = await used.buyer.call("GET", `/orders/${used.id}`);
  await place.owner.call("POST", "/redemptions", { code });
  await place.owner.call("POST", `/orders/${voided.id}/refunds`, { amount: 100 });
  const page = await open(`/orders/${voided.id}`, place.owner, PHONE);

  await page.getByText("Void with a cancellation fee").click();
  await fill(page, { fee: "9" });
  await press(page, "Void");
  await expect(page.getByRole("alert")).toHaveText("Cancellation fee: must be from 0 to ¥8.9");
  await look(page);
  await fill(page, { fee: "2.5" });
  const question = page.waitForEvent("dialog");
  await press(page, "Void");

  expect((await question).message()).toContain("a fee of ¥2.5, and the buyer is refunded ¥6.4");
  await expect(page.locator("#status")).toHaveText("Voided");
  const buyer = await open(`/orders/${voided.id}`, voided.buyer, PHONE);
  await expect(buyer.locator("#fee")).toHaveText("Cancellation fee: ¥2.5");
  await expect(buyer.locator("#code")).toHaveCount(0);
  await look(buyer);
  await page.goto(`/manage/places/${place.id}/books`);
  await expect(page.locator(".earned .price")).toHaveText("¥12.4");
  await expect(page.locator(".balances dd")).toHaveText(["¥12.4", "¥9.9", "¥0", "¥0"]);
  await look(page);
  await page.getByRole("link", { name: "Paid but not yet used" }).click();
  await expect(page.locator("#orders .tag")).toHaveText(["Ready to use"]);
});

test("an undo is for the redemption that the page shows", async ({ site, open }) => {
  const place = await site.place("Undo Café");
  const order = await paidOrder(site, await place.voucher());
  const { redemption_code: code } = await order.buyer.call("GET", `/orders/${order.id}`);
  const first = await place.owner.call("POST", "/redemptions", { code });
  const page = await open(`/orders/${order.id}`, place.owner);
  const useAgain = async (route) => {
    await place.owner.call("DELETE", `/redemptions/${first.id}`);
    await place.owner.call("POST", "/redemptions", { code });
    await route.continue();
  };
  await page.route("**/v1/redemptions/*", useAgain, { times: 1 });

  await press(page, "Undo the redemption");
  await expect(page.locator("#toasts")).toContainText("has been used again");
  await page.refused(409);
  await press(page, "Undo the redemption");

  await expect(page.locator("#status")).toHaveText("Ready to use");
});

test("a buyer and a merchant refund, and the books show it as a chart and a download", async ({ site, open }) => {
  const place = await site.place("Books Café");
  const voucher = await place.voucher({ refundable: true });
  const [first, second] = [await paidOrder(site, voucher), await paidOrder(site, voucher)];
  const [buyer, merchant] = [
    await open(`/orders/${first.id}`, first.buyer),
    await open(`/orders/${second.id}`, place.owner),
  ];

  await press(buyer, "Get a refund");
  await expect(buyer.locator("#status")).toHaveText("Refunded");
  await expect(merchant.locator("#code")).toHaveCount(0);
  await merchant.getByText("Refund as the place").click();
  await fill(merchant, { amount: "1.000" });
  await press(merchant, "Refund");
  await expect(merchant.getByRole("alert")).toContainText("Amount: must be an amount");
  await fill(merchant, { amount: "¥2.4" });
  await press(merchant, "Refund");

  await expect(async () => {
    await merchant.locator(".facts, .figures").getByText("¥").first().waitFor();
    await merchant.goto(`/manage/places/${place.id}/books`);
    await expect(merchant.locator(".payments dd")).toHaveText(["¥19.8", "¥12.3", "¥7.5"], { timeout: 100 });
  }).toPass();
  await expect(merchant.locator(".chart rect")).toHaveCount(2);
  await look(merchant);
  const [download] = await Promise.all([merchant.waitForEvent("download"), merchant.getByText("Download CSV").click()]);
  expect(await readFile(await download.path(), "utf8")).toContain("7.50");
});

test("an owner edits the place and takes on staff", async ({ site, open }) => {
  const [place, helper] = [await site.place("Edit Café"), await site.user("Helper")];
  const page = await open(`/manage/places/${place.id}`, place.owner);
  await site.admin.call("PATCH", `/places/${place.id}`, { district: "Saved meanwhile" });

  await fill(page, {
    website: "tea.example",
    lat: "31,2",
    lon: "121.5",
    average_price: "35",
    dishes: "Oolong\n\n Buns ",
    other_names: "zh：茶馆",
  });
  await press(page, "Save");
  await expect(page.locator(".conflict")).toContainText("Saved now: Saved meanwhile");
  await page.refused(412);
  await press(page, "Save");
  await expect(page.locator("#toasts")).toContainText("Saved");
  await page.getByRole("link", { name: "Staff" }).click();
  await press(page, "Invite");
  const link = await page.locator("#invitations a").getAttribute("href");
  const invited = await open(link, helper);
  await press(invited, "Accept");
  await expect(invited).toHaveURL(/manage/);
  await page.reload();

  await expect(page.locator("#staff")).toContainText("Helper");
  await expect(page.locator("#staff")).toContainText("Cashier");
  await expect(page.locator("#invitations li")).toHaveCount(0);
  expect(await helper.call("GET", `/places/${place.id}`)).toMatchObject({
    ...{ district: "Saved meanwhile", lat: 31.2, average_price: 3500, currency: "CNY" },
    ...{
      website: expect.stringMatching(/^https:..tea.example/),
      dishes: ["Oolong", "Buns"],
      other_names: { zh: "茶馆" },
    },
  });
});

test("an edit outlasts a pause, and a closed place can still refund what it sold", async ({ site, open }) => {
  const place = await site.place("Last Café");
  const voucher = await place.voucher();
  const order = await paidOrder(site, voucher);
  const page = await open(`/manage/vouchers/${voucher.id}`, place.owner);
  await page.getByText("Change this voucher").click();
  await fill(page, { title: "Three teas" });
  await press(page, "Pause");
  await expect(page.locator("#pause")).toHaveText("Resume");
  await press(page, "Save");
  await expect(page.getByRole("heading", { name: "Three teas" })).toBeVisible();
  // The pause made a new version, but touched none of the form's fields, so the form was sent again.
  await page.refused(412);

  await page.getByRole("link", { name: "Details" }).click();
  const question = page.waitForEvent("dialog");
  await press(page, "Close this place");
  expect((await question).message()).toMatch(/pending orders will be cancelled. 1 paid voucher is outstanding/);
  await expect(page.locator("#places li")).toContainText(/Last Café[^]*Closed/);
  await expect.poll(async () => (await place.owner.call("GET", "/me/notifications")).items).toHaveLength(1);
  await page.goto("/notifications");
  await page.getByRole("link", { name: "Last Café" }).click();
  await expect(page.getByRole("heading", { name: "Last Café" })).toBeVisible();
  await expect(page.locator("#orders .cover")).toHaveText(["Two teas"]);
  await page.getByRole("link", { name: "Books" }).click();
  await expect(page.locator(".payments dd").first()).toHaveText("¥9.9");
  await page.goto(`/orders/${order.id}`);
  await expect(page.locator("#order")).toContainText("This place has closed");
  await page.getByText("Refund as the place").click();
  await press(page, "Fill in all of it");
  await press(page, "Refund");
  await expect(page.locator("#status")).toHaveText("Refunded");
});

test("amounts and times are read as people type them, or refused", async ({ open }) => {
  const page = await open("/");
  const read = await page.evaluate(async () => {
    const { scaled, instant } = await import(document.querySelector("script").src.replace("app.js", "values.js"));
    const good = [
      "12",
      "12.5",
      "12,50",
      "¥ 9.9",
      "９。９元",
      ".5",
      "1,200",
      "1,200.50",
      "1.200,50",
      "1 200",
      "0.100",
      "0",
    ];
    const bad = ["", "1.000", "1.005", "-1", "1e3", "1,2,3", "1.200.50", "ten", "9".repeat(20)];
    return {
      good: good.map((typed) => scaled(typed, 2)),
      bad: bad.filter((typed) => scaled(typed, 2) !== undefined),
      whole: ["1,000", "1.000", "１０", "1.5"].map((typed) => scaled(typed, 0) ?? null),
      times: [instant("2027-03-01T10:00", "Asia/Shanghai"), instant("2027-03-14T03:30", "America/New_York")],
    };
  });
  expect(read).toEqual({
    good: [1200, 1250, 1250, 990, 990, 50, 120_000, 120_050, 120_050, 120_000, 10, 0],
    bad: [],
    whole: [1000, 1000, 10, null],
    times: ["2027-03-01T02:00:00.000Z", "2027-03-14T07:30:00.000Z"],
  });
});
