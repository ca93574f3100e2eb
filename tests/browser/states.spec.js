// A page shows things as they are, in the page's language.

import { PHONE, expect, fill, paidOrder, press, test } from "./support/index.js";

const inSecs = (secs) => new Date(Date.now() + secs * 1000);

test("a voucher shows its code only while the till takes it, and the till says what it is worth", async ({
  site,
  open,
}) => {
  const place = await site.place("Valid Café");
  const voucher = await place.voucher({ price: 4990, valid_from: inSecs(3600) });
  const order = await paidOrder(site, voucher);
  const page = await open(`/orders/${order.id}`, order.buyer, PHONE);
  await expect(page.locator("#status")).toHaveText("Not valid yet");
  await expect(page.locator("#order .qr, #code")).toHaveCount(0);

  await place.owner.call("PATCH", `/vouchers/${voucher.id}`, { valid_from: null });
  await place.owner.call("POST", `/orders/${order.id}/refunds`, { amount: 4500 });
  await expect(page.locator("#status .tag")).toHaveText(["Ready to use", "Partly refunded"]);
  const code = await page.locator("#code").textContent();
  await page.goto("/me");
  await page.getByText("Leave for good").click();
  await expect(page.locator("#leave")).toContainText(/A code that you have saved still works[^]*Two teas/);

  const till = await open(`/manage/places/${place.id}/find`, place.owner, PHONE);
  await fill(till, { q: code });
  await press(till, "Find");
  await till.waitForURL(`**/orders/${order.id}`);
  await till.goto(`/manage/places/${place.id}/redeem`);
  await fill(till, { code });
  await press(till, "Redeem");
  await expect(till.locator("#redeemed")).toContainText(/partly refunded[^]*Worth only \D*4.90/);

  await till.goto(`/manage/vouchers/${voucher.id}`);
  await expect(till.locator("#orders")).toContainText("Partly refunded");
  expect(await till.locator("#order-table").evaluate((table) => table.scrollWidth - table.clientWidth)).toBe(0);
  await till.goto(`/manage/places/${place.id}/books?days=366`);
  await expect(till.locator(".chart figcaption")).toContainText("By month");
  await expect(till.locator(".chart text")).toHaveCount(4);
  expect((await till.locator(".chart rect").first().boundingBox()).width).toBeGreaterThan(6);
  expect(await till.locator(".table").evaluate((table) => table.scrollWidth - table.clientWidth)).toBe(0);
});

test("a standing voucher is not hidden by ended ones, and a closed place sells nothing but is found", async ({
  site,
  open,
}) => {
  const place = await site.place("Closing Café");
  const voucher = await place.voucher({ title: "Standing offer" });
  await paidOrder(site, voucher);
  await Promise.all(Array.from({ length: 101 }, () => place.voucher({ title: "Old", ends_at: inSecs(-60) })));
  const page = await open(`/places/${place.id}`);
  await expect(page.locator(".ticket .cover")).toHaveText(["Standing offer"]);
  await page.getByRole("link", { name: "Standing offer" }).click();
  await expect(page.locator("#buy")).toHaveText("Buy now");

  await place.owner.call("DELETE", `/places/${place.id}`);

  await expect(page.locator("#buy")).toHaveText("Closed");
  await expect(page.locator("#buy")).toBeDisabled();
  const admin = await open("/admin", site.admin, PHONE);
  await expect(admin.locator("#places")).toContainText("Closing Café");
  await admin.getByRole("link", { name: "Closed places" }).click();
  await admin.getByRole("link", { name: "Closing Café" }).click();
  await expect(admin.getByRole("button", { name: "Reopen it" })).toBeVisible();
});

test("the rest of a page follows one's own action, and a waiting list tells when it has closed", async ({
  site,
  open,
}) => {
  const place = await site.place("Fresh Café");
  const writer = await site.user("Writer");
  const post = await writer.call("POST", "/posts", { body: "مطعم ممتاز\n".repeat(20), place_id: place.id, rating: 2 });
  const page = await open(`/posts/${post.id}`, writer);
  await page.getByRole("button", { name: "Like 0" }).click();
  await expect(page.locator("#likers")).toContainText("Writer");
  await page.getByRole("button", { name: "Unlike 1" }).click();
  await expect(page.locator("#liked-by")).toBeHidden();

  await page.goto(`/places/${place.id}`);
  await expect(page.locator(".post .prose")).toHaveCSS("direction", "rtl");
  await expect(page.getByRole("link", { name: "Read it all" })).toBeVisible();
  await expect(page.locator(".banner .rating")).toContainText("2.0");
  await press(page, "Delete");
  await expect(page.locator(".banner .rating")).toHaveCount(0);

  const terms = {
    place_id: place.id,
    title: "Run",
    slots: 1,
    points: 1,
    starts_at: inSecs(3600),
    ends_at: inSecs(7200),
  };
  const path = `/challenges/${(await place.owner.call("POST", "/challenges", terms)).id}`;
  const first = await site.user("First");
  const last = await site.user("Last");
  for (const user of [first, writer, last]) await user.call("PUT", `${path}/participation`, { waitlist: true });
  const listening = page.waitForResponse("**/notifications/stream");
  await page.goto(path);
  await listening;
  await first.call("DELETE", `${path}/participation`);
  await expect(page.locator("#participants li")).toHaveText([/Writer\s*Joined/, /Last\s*Waiting/]);
  await place.owner.call("PATCH", path, { signup_closes_at: inSecs(-1) });
  await expect((await open(path, last)).locator("#challenge .notice")).toContainText("Sign-up is closed");
});

test("a place has the page's language everywhere, and its old name nowhere", async ({ site, open }) => {
  const place = await site.place("Tmp");
  const names = { name: "青鸟茶社", other_names: { zh: "青鸟茶社", en: "Bluebird Teahouse" } };
  await site.admin.call("PATCH", `/places/${place.id}`, names);
  await place.owner.call("PUT", `/places/${place.id}/favorite`);
  const terms = {
    place_id: place.id,
    title: "Tasting",
    slots: 1,
    points: 1,
    starts_at: inSecs(60),
    ends_at: inSecs(7200),
  };
  await place.owner.call("POST", "/challenges", terms);
  const page = await open("/search?q=青鸟&type=place");
  await expect(page.locator("#hits .cover")).toHaveText(["Bluebird Teahouse"]);
  await page.goto("/challenges");
  await expect(page.locator(".challenge", { hasText: "Tasting" })).toContainText("Bluebird Teahouse");
  await page.goto("/leaderboards?board=places");
  await expect(page.locator("#ranking")).toContainText("Old Street Noodles");

  const owner = await open(`/manage/places/${place.id}`, place.owner, { locale: "zh-CN" });
  await fill(owner, { name: "白鹭茶社" });
  await press(owner, "保存");
  await expect(owner.locator("h1")).toHaveText("白鹭茶社");
});

test("every refusal that the API documents is Chinese on a Chinese page", async ({ site, open }) => {
  const document = await (await fetch(`${site.url}/openapi.json`)).text();
  const sentences = document.match(/Refused with[^"]*?\.(?= |"|\\n)/g).join(" ");
  const named = [...sentences.matchAll(/`(\w+)`/g)].map(([, code]) => code);
  const codes = named.filter((name) => !["redeemed_at", "valid_from", "valid_until", "eligible_at"].includes(name));
  expect(codes.length).toBeGreaterThan(40);
  const page = await open("/", null, { locale: "zh-CN" });

  const untranslated = await page.evaluate(async (codes) => {
    const module = (name) => import(document.querySelector("script").src.replace("app.js", name));
    const [{ Problem }, { inWords, reasonInWords }, { causeInWords }] = await Promise.all(
      ["api.js", "words.js", "import-words.js"].map(module),
    );
    const texts = codes.map((code) => inWords(new Problem(409, { code, detail: "in English" })));
    texts.push(reasonInWords("is wrong in a new way"), causeInWords("it is a total or a remark"));
    return texts.filter((text) => /[a-z]{3}/.test(text.replace("Webhook", "")));
  }, codes);

  expect(untranslated).toEqual([]);
});
