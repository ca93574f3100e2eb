// The pages' main flows in one browser, over WebDriver. scripts/test-browsers.sh starts the driver and runs this.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";

import { FIRST_PART, startModel } from "../support/model.js";
import { startSite } from "../support/site.js";
import { KEYS, eventually, startBrowser } from "./webdriver.js";

const [engine, driver] = process.argv.slice(2);
let model, site, page;

const go = (path) => page.call("POST", "/url", { url: `${site.url}${path}` });
const lastOfAddress = async () => (await page.call("GET", "/url")).split("/").at(-1);

/** Opens a path as a user, or signed out. The language is chosen, since a browser may ask for none. */
async function open(path, user) {
  await go("/sign-in");
  await page.call("DELETE", "/cookie");
  await page.run(() => sessionStorage.clear());
  const cookies = {
    plaza_language: "en",
    plaza_position: String(site.seen),
    ...(user && { plaza_session: user.token }),
  };
  for (const [name, value] of Object.entries(cookies))
    await page.call("POST", "/cookie", { cookie: { name, value, path: "/", sameSite: "Lax" } });
  await go(path);
}

async function paidOrder() {
  const [place, buyer] = [await site.place("Paid Café"), await site.user("Buyer")];
  const { id } = await buyer.call("POST", `/vouchers/${(await place.voucher()).id}/orders`);
  await buyer.call("POST", `/payments/sandbox/${(await buyer.call("POST", `/orders/${id}/payments`)).id}/confirm`);
  const read = () => buyer.call("GET", `/orders/${id}`);
  await eventually(async () => assert((await read()).redemption_code));
  return { id, place, read };
}

const flows = {
  async "sign up, sign out and sign in"() {
    const login = { username: "first-visitor", password: "long enough" };
    await open("/me");
    await page.press("New account");
    await page.see("button", "Open the account");
    await page.fill(login);
    await page.press("Open the account");
    await page.see(".profile", login.username);
    assert.doesNotMatch(await page.run(() => document.cookie), /plaza_session/);
    await page.press("Sign out");
    await page.see("a", "Sign in");
    await go("/me");
    await page.fill(login);
    await page.click("form button", "Sign in");
    await page.see(".profile", login.username);
  },

  async "search and open a place"() {
    await open("/");
    await page.type("[role=combobox]", `noodles${KEYS.enter}`);
    await page.see("#hits li", "Old Street Noodles");
    await go("/");
    await page.type("[role=combobox]", "laojie");
    await page.see("[role=option]", "老街面馆");
    await page.type("[role=combobox]", KEYS.down + KEYS.enter);
    await page.see("h1", /^Old Street Noodles$/);
  },

  async "favourite a place"() {
    const place = await site.place("Favourite Café");
    await open(`/places/${place.id}`, await site.user());
    await page.press("Favourite");
    await page.see("button[aria-pressed=true]", "Unfavourite");
    await page.call("POST", "/refresh");
    await page.see("button[aria-pressed=true]", "Unfavourite");
  },

  async "buy a voucher, pay and see the code"() {
    const [voucher, buyer] = [await (await site.place("Corner Café")).voucher(), await site.user("Buyer")];
    await open(`/vouchers/${voucher.id}`, buyer);
    await page.press("Buy now");
    await page.see("#status", "To pay");
    const id = await lastOfAddress();
    await page.press("Pay ¥9.9");
    await page.press("Pay with play money");
    await page.see("#status", "Ready to use");
    const [shown, order] = [await page.see("#code", /\w/), await buyer.call("GET", `/orders/${id}`)];
    assert.equal(shown.replace(/\W/g, ""), order.redemption_code.replace(/\W/g, ""));
  },

  async "redeem at the till, once only"() {
    const { place, read } = await paidOrder();
    const { redemption_code: code } = await read();
    await open(`/manage/places/${place.id}/vouchers`, place.owner);
    await page.click("a", "Redeem");
    await page.fill({ code });
    await page.click("button", "Redeem");
    await page.see("#redeemed", "Two teas");
    await eventually(async () => assert.equal((await read()).status, "redeemed"));
    await page.fill({ code });
    await page.click("button", "Redeem");
    await page.see("[role=alert]", "has been used already");
  },

  async "refund a part, after a confirmation"() {
    const { id, place, read } = await paidOrder();
    await open(`/orders/${id}`, place.owner);
    await page.press("Refund as the place");
    await page.fill({ amount: "1" });
    await page.press("Refund");
    assert.match(await page.answer("dismiss"), /^Send ¥1 back/);
    await page.fill({ amount: "2.4" });
    await page.press("Refund");
    assert.match(await page.answer("accept"), /^Send ¥2\.4 back/);
    await page.see("#toasts", "The refund has begun");
    await eventually(async () => assert.equal((await read()).unrefunded_amount, 750));
  },

  async "edit a sale, with a conflict"() {
    const place = await site.place("Edit Café");
    const path = `/vouchers/${(await place.voucher({ stock: 5 })).id}`;
    await open(`/manage${path}`, place.owner);
    await page.press("Change this voucher");
    await page.fill({ title: "Three teas" });
    await page.press("Save");
    await page.see("h1, h2", "Three teas");

    await go(`/manage${path}`);
    await page.press("Change this voucher");
    await page.fill({ stock: "10" });
    await place.owner.call("PATCH", path, { stock: 15 });
    await page.press("Save");
    await page.see(".conflict", /Saved now: 15[^]*In your form: 10/);
    assert.equal((await place.owner.call("GET", path)).stock, 15);
    await page.press("Save");
    await page.see("#toasts", "Saved");
    assert.equal((await place.owner.call("GET", path)).stock, 10);
  },

  async "write a post with a picture"() {
    const body = "<b>Tea</b> & buns";
    await open("/feed", await site.user("Writer"));
    const [file, picture] = [join(site.dir, "page.png"), Buffer.from(await page.call("GET", "/screenshot"), "base64")];
    await writeFile(file, picture);
    await page.press("Write a post");
    await page.upload("[type=file]", file);
    await eventually(async () =>
      assert(await page.run(() => !!document.querySelector("[aria-label='Remove page.png']"))),
    );
    await page.fill({ body });
    await page.press("Post");
    await page.see(".post .prose", body);
    await eventually(async () => {
      const width = await page.run(() => document.querySelector(".post img[alt='Picture 1']").naturalWidth);
      assert(width > 0, "The picture is not shown");
    });
  },

  async "ask the guide"() {
    let finish;
    model.rest = new Promise((resolve) => (finish = resolve));
    try {
      await open("/guide", await site.user());
      await page.type("[name=text]", `Where should I eat?${KEYS.enter}`);
      // The model holds the rest back, so this shows that the answer streams.
      await page.see("#turn .prose", FIRST_PART.trim());
    } finally {
      finish();
    }
    await page.see(".answer .prose", `${FIRST_PART}the noodles [1].`);
    await page.see(".sources", "老街面馆");
  },

  async "join a challenge"() {
    const [place, runner] = [await site.place("Track"), await site.user("Runner")];
    const times = { starts_at: new Date(Date.now() - 3_600_000), ends_at: new Date(Date.now() + 3_600_000) };
    const fields = { place_id: place.id, title: "5 km", slots: 1, points: 900, ...times };
    const { id } = await place.owner.call("POST", "/challenges", fields);
    await open(`/challenges/${id}`, runner);
    await page.press("Join");
    await page.see("#participants", "Runner");
  },
};

async function walk() {
  let failed = 0;
  for (const [name, flow] of Object.entries(flows)) {
    try {
      await flow();
      console.log(`  ok      ${name}`);
    } catch (error) {
      failed += 1;
      // A question that is still open would block the next flow.
      await page.call("POST", "/alert/dismiss").catch(() => {});
      const shown = await page.run(() => `${location.href} ${document.body.innerText}`).catch(String);
      console.log(`  FAILED  ${name}\n${error.stack}\nThe page: ${shown.replace(/\s+/g, " ").slice(0, 600)}`);
    }
  }
  return failed;
}

try {
  model = await startModel();
  site = await startSite(model);
  page = await startBrowser(driver);
  console.log(`${engine}: ${page.version}`);
  if (await walk()) process.exitCode = 1;
} finally {
  await page?.stop().catch(console.error);
  await site?.stop();
  model?.stop();
}
