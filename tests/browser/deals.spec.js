// Several units in one order, draws, claims, comments and the proof of work.

import { PHONE, expect, fill, look, press, test } from "./support/index.js";
import { startSite } from "./support/site.js";

async function addPicture(page) {
  const buffer = await page.locator(".brand").screenshot();
  await page
    .locator("[name=image_ids] ~ label [type=file]")
    .setInputFiles({ name: "a.png", mimeType: "image/png", buffer });
}

test("a buyer takes three units of a deal, and the till asks before it spends a second", async ({ site, open }) => {
  const place = await site.place("Triple Café");
  const merchant = await open(`/manage/places/${place.id}/vouchers`, place.owner);
  await merchant.getByText("New voucher").click();
  await fill(merchant, { title: "A pot of tea", price: "10", list_price: "16", rules: "<b>Not</b> on Sundays" });
  await merchant.getByLabel("Buyers may refund it").check();
  await addPicture(merchant);
  await press(merchant, "Put it on sale");
  await merchant.waitForURL(/manage\/vouchers/);

  const buyer = await open(`/vouchers/${merchant.url().split("/").at(-1)}`, await site.user(), PHONE);
  const preview = (name) => buyer.locator(`[property='og:${name}']`).getAttribute("content");
  expect(await preview("description")).toBe("Triple Café · ¥10 · Save ¥6");
  expect(await preview("image")).toContain(`${site.url}/v1/images/`);
  await buyer.getByLabel("One more").dblclick();
  await expect(buyer.locator("#total")).toHaveText("¥30");
  await look(buyer);
  await press(buyer, "Buy now");
  await press(buyer, "Pay ¥30");
  await press(buyer, "Pay with play money");
  await expect(buyer.locator("#about li")).toHaveText("<b>Not</b> on Sundays");
  const code = await buyer.locator("#code").textContent();

  await merchant.getByRole("link", { name: "Redeem" }).click();
  await fill(merchant, { code });
  await press(merchant, "Redeem");
  await expect(merchant.locator("#redeemed")).toContainText("1 unit redeemed, 2 left");
  await fill(merchant, { code });
  const question = merchant.waitForEvent("dialog");
  await press(merchant, "Redeem");
  expect((await question).message()).toMatch(/has been used already[^]*Redeem 1 more\?/);
  await expect(merchant.locator("#redeemed")).toContainText("1 unit redeemed, 1 left");
  await merchant.refused(409);

  await buyer.reload();
  await buyer.getByText("Refund unused units").click();
  await press(buyer, "Refund these");
  await expect(buyer.locator("#units")).toHaveText(/^2 used\s*1 given back$/);
  await buyer.getByRole("link", { name: "Write a review" }).click();
  await buyer.getByLabel("4 / 5").check();
  await fill(buyer, { body: "Good tea" });
  await press(buyer, "Post");
  await expect(buyer.locator(".post")).toContainText("Verified visit");
});

test("an entrant wins a draw, and a latecomer waits for the unit", async ({ site, open }) => {
  const place = await site.place("Lucky Café");
  const voucher = await place.voucher({ stock: 1, draw: { closes_at: new Date(Date.now() + 3_600_000) } });
  const page = await open(`/vouchers/${voucher.id}`, await site.user(), PHONE);
  const commitment = await page.locator("#commitment").textContent();
  await press(page, "Enter the draw");
  await expect(page.locator("#entry")).toContainText("Your ticket is number 1.");

  await place.owner.call("PATCH", `/vouchers/${voucher.id}`, { draw: { closes_at: new Date(Date.now() + 1500) } });
  await expect(page.locator("#entry")).toContainText("Your ticket was drawn");
  const late = await open(`/vouchers/${voucher.id}`, await site.user());
  await press(late, "Join the waiting list");
  await expect(late.locator("#entry")).toContainText("Leave the waiting list");
  await page.getByRole("link", { name: "See your order" }).click();
  await press(page, "Cancel the order");

  await expect(late.locator("#entry")).toContainText("Your turn came");
  await page.goto(`/vouchers/${voucher.id}/draw`);
  await expect(page.locator("#commitment")).toHaveText(commitment);
  await expect(page.locator("#drawn li")).toHaveText(["1 (yours)"]);
  await look(page);
});

test("a merchant claims a place, and an admin approves", async ({ site, open }) => {
  const { id } = await site.admin.call("POST", "/places", { name: "Ownerless Café", category: "cafe" });
  const page = await open(`/places/${id}`, await site.user("Claimant"), PHONE);
  await page.getByRole("link", { name: "Claim this place" }).click();
  await fill(page, { evidence: "Licence 4711" });
  await addPicture(page);
  await press(page, "Send the claim");
  await expect(page.locator("#proposals .tag")).toHaveText("Waiting");

  const admin = await open("/admin/proposals", site.admin, PHONE);
  const claim = admin.locator("#proposals > li", { hasText: "Licence 4711" });
  await expect(claim.getByRole("img", { name: "Picture 1" })).toBeVisible();
  await look(admin);
  await press(claim, "Approve");

  await page.getByRole("link", { name: "Manage the place" }).click();
  await expect(page.locator("[name=name]")).toHaveValue("Ownerless Café");
});

test("a place's reply to a review is marked, stays text, and can be deleted", async ({ site, open }) => {
  const place = await site.place("Chatty Café");
  const review = await (await site.user()).call("POST", "/posts", { place_id: place.id, rating: 2, body: "Cold tea" });
  const page = await open(`/posts/${review.id}`, place.owner, PHONE);
  await fill(page, { body: "<i>Sorry</i>" });
  await press(page, "Comment");

  await expect(page.locator("#linked")).toContainText(/Reply from the place[^]*<i>Sorry<\/i>/);
  await expect(page.getByRole("link", { name: "Comments 1" })).toBeVisible();
  await look(page);
  await press(page.locator("#linked"), "Delete");
  await expect(page.locator("#comments")).toHaveText("No comments yet.");
});

test("asking for a code and signing up solve the proof of work by themselves", async ({ model, open }) => {
  const guarded = await startSite(model, ["--proof-of-work=always"]);
  const page = await open("about:blank");
  try {
    // Cookies do not tell ports apart, and those of the usual site mean nothing to this one.
    await page.context().clearCookies();
    await page.goto(`${guarded.url}/sign-in?by=phone`);
    await fill(page, { phone: "13800138000" });
    await press(page, "Send me a code");
    await expect(page.locator("#toasts")).toContainText("The code is on its way");
    await page.refused(403);

    await page.getByRole("link", { name: "New account" }).click();
    await fill(page, { username: "worker", password: "long enough" });
    await press(page, "Open the account");
    await expect(page.locator("#me")).toBeVisible();
    await page.refused(403);
  } finally {
    await page.close();
    await guarded.stop();
  }
});
