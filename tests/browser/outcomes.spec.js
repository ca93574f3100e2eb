// A page tells what a command has done, also when it is cut off, tapped twice or out of date.

import { PHONE, expect, fill, look, paidOrder, press, test } from "./support/index.js";

async function doubleTap(page, button, gapMs) {
  await button.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await button.boundingBox();
  await page.mouse.click(x + width / 2, y + height / 2);
  await page.waitForTimeout(gapMs);
  await page.mouse.click(x + width / 2, y + height / 2);
}

test("a refund names its amount, is never everything by default, and is a success even if the page is cut off", async ({
  site,
  open,
}) => {
  const place = await site.place("Cut Café");
  const order = await paidOrder(site, await place.voucher({ price: 4990 }));
  const refunds = async () =>
    (await place.owner.call("GET", `/orders/${order.id}`)).refunds.map(({ amount }) => amount);
  const page = await open(`/orders/${order.id}`, place.owner);
  await page.getByText("Refund as the place").click();
  await fill(page, { amount: "5" });
  const cutPageOff = (route) => page.route(page.url(), (load) => load.abort()).then(() => route.fallback());
  await page.route("**/refunds", cutPageOff, { times: 1 });

  const question = page.waitForEvent("dialog");
  await press(page, "Refund");

  expect((await question).message()).toContain("Send ¥5 back");
  await expect(page.locator("#toasts")).toContainText("The refund has begun");
  await expect(page.locator("main")).toHaveAttribute("data-stale", /not up to date/);
  await expect(page.getByRole("alert")).toHaveCount(0);
  await fill(page, { amount: " " });
  await press(page, "Refund");
  await expect(page.getByRole("alert")).toHaveText("Amount: is required");
  await page.unroute(page.url());
  await expect(page.locator("#refundable")).toContainText("¥44.9");
  expect(await refunds()).toEqual([500]);

  await page.route("**/refunds", (route) => route.fetch().then(() => route.abort()), { times: 3 });
  await fill(page, { amount: "7" });
  await press(page, "Refund");
  await expect(page.getByRole("alert")).toContainText("may or may not have been done");
  await expect(page.locator("#refundable")).toContainText("¥37.9");
  await page.reload();
  await page.getByText("Refund as the place").click();
  await fill(page, { amount: "7" });
  await press(page, "Refund");
  await expect(page.locator("#toasts")).toContainText("The refund has begun");
  expect(await refunds()).toEqual([500, 700]);
  page.errors = page.errors.filter((error) => !error.includes("ERR_FAILED"));
});

test("an order's page stays current around a form, and sends no money on an outdated amount", async ({
  site,
  open,
}) => {
  const place = await site.place("Two Tills Café");
  const order = await paidOrder(site, await place.voucher({ price: 4990 }));
  const path = `/orders/${order.id}`;
  const page = await open(path, place.owner);
  await page.getByText("Void with a cancellation fee").click();
  await fill(page, { fee: "5" });

  await place.owner.call("POST", `${path}/refunds`, { amount: 1000 });
  await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  await expect(page.locator("#left")).toContainText("¥39.9");
  await expect(page.locator("[name=fee]")).toBeFocused();
  await expect(page.locator("[name=fee]")).toHaveValue("5");

  // A colleague refunds while the question is open.
  page.removeAllListeners("dialog");
  page.once("dialog", async (dialog) => {
    await place.owner.call("POST", `${path}/refunds`, { amount: 1000 });
    await page.context().addCookies([{ name: "plaza_position", value: String(site.seen), url: site.url }]);
    await dialog.accept();
  });
  await press(page, "Void");
  await expect(page.getByRole("alert")).toContainText("nothing was done");
  await expect(page.locator("#left")).toContainText("¥29.9");
  expect((await place.owner.call("GET", path)).status).toBe("paid");
});

test("a lost command keeps its key past another one, and its fields are locked while it is sent", async ({
  site,
  open,
}) => {
  const place = await site.place("Lost Café");
  const voucher = await place.voucher({ stock: 5 });
  const page = await open(`/manage/vouchers/${voucher.id}`, place.owner);
  await page.getByText("Add stock").click();
  await fill(page, { quantity: "10" });
  await page.route("**/stock", (route) => route.fetch().then(() => route.abort()), { times: 3 });

  await press(page, "Add");
  await expect(page.locator("[name=quantity]")).not.toBeEditable();
  await expect(page.getByRole("alert")).toContainText("may or may not have been done");
  await press(page, "Pause");
  await expect(page.locator("#pause")).toHaveText("Resume");
  await press(page, "Add");

  await expect(page.locator("#toasts")).toContainText("The units are added");
  expect((await place.owner.call("GET", `/vouchers/${voucher.id}`)).stock).toBe(15);
  page.errors = page.errors.filter((error) => !error.includes("ERR_FAILED"));
});

test("an account is not erased from a page that missed an order", async ({ site, open }) => {
  const voucher = await (await site.place("Late Café")).voucher();
  const buyer = await site.user();
  const page = await open("/me", buyer);
  await page.getByText("Leave for good").click();
  page.removeAllListeners("dialog");
  page.once("dialog", async (dialog) => {
    await buyer.call("POST", `/vouchers/${voucher.id}/orders`);
    await page.context().addCookies([{ name: "plaza_position", value: String(site.seen), url: site.url }]);
    await dialog.accept();
  });

  await press(page, "Erase my account");

  await expect(page.locator("#toasts")).toContainText("nothing was done");
  await expect(page.locator("#held li")).toHaveCount(1);
  expect((await buyer.call("GET", "/me")).id).toBe(buyer.id);
});

test("a voucher's form offers a limit only if the voucher can have one", async ({ site, open }) => {
  const place = await site.place("Limit Café");
  const limited = await place.voucher({ per_user_limit: 2 });
  const page = await open(`/manage/vouchers/${limited.id}`, place.owner);
  await expect(page.locator("[name=per_user_limit]")).toHaveValue("2");

  await page.goto(`/manage/vouchers/${(await place.voucher()).id}`);
  await expect(page.locator("[name=per_user_limit], [name=stock]")).toHaveCount(0);
});

test("a buyer who must wait in line for the provider is told so, and then gets to the checkout", async ({
  site,
  open,
}) => {
  const voucher = await (await site.place("Queue Café")).voucher();
  const buyer = await site.user();
  const order = await buyer.call("POST", `/vouchers/${voucher.id}/orders`);
  const page = await open(`/orders/${order.id}`, buyer);
  const inLine = { status: 429, contentType: "application/problem+json", json: { code: "payment_queue" } };
  await page.route("**/payments", (route) => route.fulfill(inLine), { times: 1 });

  await page.locator("#pay").click();

  await expect(page.locator("#payment-line")).toContainText("You are in line");
  await page.refused(429);
  await expect(page).toHaveURL(/\/checkout\//);
});

test("two quick taps give one command", async ({ site, open }) => {
  const place = await site.place("Tap Café");
  const voucher = await place.voucher();
  const times = { starts_at: new Date(Date.now() - 60_000), ends_at: new Date(Date.now() + 3_600_000) };
  const challenge = await place.owner.call("POST", "/challenges", {
    place_id: place.id,
    title: "Run",
    slots: 2,
    points: 1,
    ...times,
  });
  const runner = await site.user();
  await runner.call("PUT", `/challenges/${challenge.id}/participation`);
  const page = await open(`/manage/challenges/${challenge.id}`, place.owner);
  const commands = [];
  page.on("request", (request) => request.method() !== "GET" && commands.push(request.method()));
  const tag = `#${runner.id.slice(-6).toUpperCase()}`;
  await expect(page.locator("#participants li")).toContainText(new RegExp(`Neighbour ${tag}\\s+Joined`));

  await doubleTap(page, page.getByRole("button", { name: "Mark as completed" }), 120);
  await expect(page.locator("#participants li")).toContainText(/Completed\s+Take it back/);
  await page.goto(`/manage/vouchers/${voucher.id}`);
  await doubleTap(page, page.locator("#pause"), 300);
  await expect(page.locator("#pause")).toHaveText("Resume");
  await page.goto(`/places/${place.id}`);
  await doubleTap(page, page.locator("#favorite"), 200);
  await expect(page.locator("#favorite")).toHaveText("Unfavourite");

  expect(commands).toEqual(["PUT", "PATCH", "PUT"]);
  await expect((await open("/me", runner)).locator("h1")).toHaveText(`Neighbour ${tag}`);
});

test("an edit of an outdated form shows both values, and stock is added by itself", async ({ site, open }) => {
  const place = await site.place("Two Hands Café");
  const page = await open(`/manage/places/${place.id}/vouchers`, place.owner, PHONE);
  await page.getByText("New voucher").click();
  await fill(page, { title: "Tea", price: "5", stock: "5" });
  await press(page, "Put it on sale");
  await page.getByText("Change this voucher").click();
  const path = `/vouchers/${page.url().split("/").at(-1)}`;
  const stock = async () => (await place.owner.call("GET", path)).stock;
  // The limit was left empty, so one person may buy two.
  await place.owner.call("POST", `${path}/orders`);
  await place.owner.call("POST", `${path}/orders`);

  await place.owner.call("PATCH", path, { stock: 15 });
  await fill(page, { stock: "10" });
  await press(page, "Save");
  await expect(page.locator(".conflict button")).toHaveText(["Saved now: 15", "In your form: 10"]);
  await expect(page.locator(".conflict")).toBeInViewport();
  await page.refused(412);
  expect(await stock()).toBe(15);
  await look(page);
  await press(page, "Save");
  await expect(page.locator("#toasts")).toContainText("Saved");
  expect(await stock()).toBe(10);

  await place.owner.call("PATCH", path, { stock: 7 });
  await page.getByText("Change this voucher").click();
  await press(page, "Save");
  await expect(page.locator(".conflict button")).toHaveText(["Saved now: 7", "In your form: 10"]);
  await page.refused(412);
  await page.getByText("Add stock").click();
  await fill(page, { quantity: "3" });
  await press(page, "Add");
  await expect(page.locator("#toasts")).toContainText("The units are added");
  expect(await stock()).toBe(10);
});

test("saving a webhook that was switched off meanwhile says so", async ({ site, model, open }) => {
  const webhook = await site.admin.call("POST", "/admin/webhooks", {
    url: `${model.url}/hook`,
    event_types: ["ApiKeyRevoked"],
  });
  const path = `/admin/webhooks/${webhook.id}`;
  const page = await open(path, site.admin);
  await site.admin.call("PATCH", path, { enabled: false });

  await press(page, "Save");
  await press(page, "In your form: on");
  await page.refused(412);
  await press(page, "Save");

  await expect(page.locator("#toasts")).toContainText("Saved");
  expect((await site.admin.call("GET", path)).enabled).toBe(true);
  await site.admin.call("DELETE", path);
});

test("a purchase that was cut off is shown on the sale's page, and trying again leads to a live order", async ({
  site,
  open,
}) => {
  const voucher = await (await site.place("Again Café")).voucher({ stock: 5 });
  const buyer = await site.user();
  const page = await open(`/vouchers/${voucher.id}`, buyer);
  const orders = async () => (await buyer.call("GET", "/me/orders")).items;
  await page.route("**/v1/vouchers/*/orders", (route) => route.fetch(), { times: 1 });
  await press(page, "Buy now");
  await expect.poll(orders).toHaveLength(1);

  await page.reload();
  await expect(page.locator("#held")).toContainText(/ordered this already[^]*To pay/);
  await buyer.call("POST", `/orders/${(await orders())[0].id}/cancel`);
  await press(page, "Try again");

  await expect(page.locator("#status")).toHaveText("To pay");
  expect((await orders()).map(({ status }) => status)).toEqual(["pending", "cancelled"]);
});
