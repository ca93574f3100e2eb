import { readFile } from "node:fs/promises";

import { PHONE, expect, fill, look, press, test } from "./support/index.js";
import { FIRST_PART } from "./support/model.js";

const MARKUP = '<img src=x onerror="alert(1)"> & <b>bold</b>';

async function downloaded(page, name) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name }).click()]);
  return readFile(await download.path(), "utf8");
}

test("search suggests by keyboard, narrows by facets, and finds what is near", async ({ site, open }) => {
  const page = await open("/", await site.user(), {
    geolocation: { latitude: 30.2596, longitude: 120.1683 },
    permissions: ["geolocation"],
  });
  await page.getByRole("combobox").pressSequentially("laojie");
  await expect(page.getByRole("option").first()).toContainText(/^Old Street Noodles.*老街面馆/);
  await look(page);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await expect(page.locator("h1")).toHaveText("Old Street Noodles");
  await expect(page.locator("[property='og:title']")).toHaveAttribute("content", "Old Street Noodles");
  await press(page, "Favourite");
  await expect(page.getByRole("button", { name: "Unfavourite", pressed: true })).toBeVisible();
  await press(page, "Share");
  await expect(page.getByRole("dialog").getByRole("textbox")).toHaveValue(/\/s\/\w{6}$/);
  await look(page);
  await page.goto(await page.getByRole("dialog").getByRole("textbox").inputValue());
  await expect(page.getByRole("button", { name: "Unfavourite", pressed: true })).toBeVisible();

  await page.goto("/");
  await press(page, "Near me");
  await expect(page.locator("#hits li").first()).toContainText(/Heron Bakery[^]* 0 m/);
  await page.getByRole("link", { name: /^Harbourside/ }).click();
  await expect(page.locator("h1")).toHaveText("3 results");

  await page.goto("/search?q=附近的面包店");
  await expect(page.locator("#hits li").first()).toContainText(/Heron Bakery[^]* 0 m/);
  await page.goto("/search?q=bakery+xyzzy");
  await expect(page.locator("#ignored")).toContainText("xyzzy");
  await look(page);
});

test("a visitor joins a challenge, hears of the result at once, and has a rank", async ({ site, open }) => {
  const [place, runner] = [await site.place("Track"), await site.user("Runner")];
  const merchant = await open(`/manage/places/${place.id}/challenges`, place.owner);
  await merchant.getByText("New challenge").click();
  await fill(merchant, {
    title: "5 km",
    slots: "1",
    points: "900",
    starts_at: "2026-01-01T08:00",
    ends_at: "2025-01-01T08:00",
  });
  await press(merchant, "Announce it");
  await expect(merchant.getByRole("alert")).toHaveText("Ends: must be later than starts at");
  await merchant.refused(422);
  await fill(merchant, { ends_at: "2126-01-01T08:00" });
  await press(merchant, "Announce it");
  await merchant.waitForURL(/manage\/challenges/);
  const path = `/challenges/${merchant.url().split("/").at(-1)}`;
  expect((await runner.call("GET", path)).starts_at).toBe("2026-01-01T00:00:00Z");

  const page = await open(path, runner, PHONE);
  await press(page, "Join");
  await expect(page.locator("#participants")).toContainText("Runner");
  const late = await open(path, await site.user("Late"));
  await press(late, "It is full. Wait for a slot");
  await expect(late.locator("#challenge")).toContainText("You are next on the waiting list");
  await merchant.reload();
  await press(merchant, "Mark as completed");

  await expect(page.locator("#toasts")).toContainText("900");
  await expect(page.locator("#unread")).toHaveText("2");
  await look(page);
  await look(merchant);
  await page.getByRole("link", { name: "See your rank" }).click();
  await expect(async () => {
    await page.reload();
    await expect(page.locator("#my-rank")).toHaveText("You are number 1, with 900 points.", { timeout: 100 });
  }).toPass();
  await page.getByRole("link", { name: "Notifications" }).click();
  await press(page, "Mark all as read");
  await expect(page.locator("#unread")).toBeHidden();
});

test("a post with a picture stays text, reaches a follower's feed, and is deleted without a reload", async ({
  site,
  open,
}) => {
  const [writer, reader] = [await site.user(MARKUP), await site.user("Reader")];
  for (let number = 1; number <= 21; number += 1) await writer.call("POST", "/posts", { body: `Older ${number}` });
  const page = await open("/feed", writer, PHONE);
  await page.getByText("Write a post").click();
  const buffer = await page.locator(".brand").screenshot();
  await page.locator("[type=file]").setInputFiles({ name: "logo.png", mimeType: "image/png", buffer });
  await expect(page.getByRole("button", { name: "Remove logo.png" })).toBeVisible();
  await fill(page, { title: MARKUP, body: MARKUP });
  await look(page);
  await press(page, "Post");
  await expect(page.locator(".post .prose").first()).toHaveText(MARKUP);

  const other = await open(`/people/${writer.id}`, reader);
  await expect(other.locator("h1")).toHaveText(MARKUP);
  await press(other, "Follow");
  await expect(other.locator(".profile")).toContainText("1 follower");
  await look(other);
  await other.getByRole("link", { name: "Feed" }).click();
  await expect(other.locator(".post").first().getByRole("img", { name: "Picture 1" })).toHaveJSProperty(
    "naturalHeight",
    buffer.readUInt32BE(20),
  );
  await other.getByRole("button", { name: "Like 0" }).first().click();
  await expect(other.getByRole("button", { name: "Unlike 1", pressed: true })).toBeVisible();
  await other.getByText("Show more").click();
  await expect(other.locator(".post")).toHaveCount(22);

  await page.evaluate(() => (window.isTheSameLoad = true));
  await press(page.locator(".post").first(), "Delete");
  await expect(page.locator(".post .prose").first()).toHaveText("Older 21");
  expect(await page.evaluate(() => window.isTheSameLoad)).toBe(true);
});

test("a link is shortened, followed, charted and exported", async ({ site, open }) => {
  const page = await open("/links", await site.user());
  await fill(page, { url: `${site.url}/leaderboards` });
  await press(page, "Shorten");
  await expect(page.locator("#clicks")).toHaveText("0");

  const userAgent =
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_0 like Mac OS X) AppleWebKit/605.1.15 Version/17.0 Mobile/15E148 Safari/604.1";
  const headers = { "User-Agent": userAgent, Referer: "https://news.example/today" };
  expect((await fetch(await page.locator("#short").getAttribute("href"), { headers, redirect: "manual" })).status).toBe(
    302,
  );

  await expect(page.locator("#clicks")).toHaveText("1");
  await expect(page.locator(".chart rect")).toHaveCount(1);
  await expect(page.locator(".shares li")).toContainText(["news.example", "Phone", "Safari", "Regions show if"]);
  await look(page);
  expect(await downloaded(page, "Export CSV")).toContain("news.example");
});

test("the guide's answer streams as text, with its steps and sources, and is kept", async ({ site, model, open }) => {
  let finish;
  model.rest = new Promise((resolve) => (finish = resolve));
  const page = await open("/guide", await site.user(), PHONE);
  await page.getByRole("textbox").fill("Where should I eat?");
  await page.keyboard.press("Enter");

  await expect(page.locator("#turn .prose")).toHaveText(FIRST_PART);
  await expect(page.locator("#turn .steps")).toHaveText("Searching places");
  await look(page);
  finish();
  await expect(page.locator(".sources")).toContainText("老街面馆");
  await expect(page.locator(".answer .prose")).toHaveText(`${FIRST_PART}the noodles [1].`);
  await page.getByRole("textbox", { name: "Your question" }).fill("And tomorrow?");
  await press(page, "Ask");
  await expect(page.locator(".sources")).toHaveCount(2);

  await page.getByRole("link", { name: "New chat" }).click();
  await page.getByRole("link", { name: "Where should I eat?" }).click();
  await expect(page.locator(".bubble")).toHaveText(["Where should I eat?", "And tomorrow?"]);
  await look(page);
  await page.locator("a.cite").first().click();
  await expect(page.locator("h1")).toHaveText("Old Street Noodles");
});

test("a question about what is near is sent with the asker's position, and no other is", async ({ site, open }) => {
  const page = await open("/guide", await site.user(), PHONE);
  await page.context().grantPermissions(["geolocation"]);
  await page.context().setGeolocation({ latitude: 31.23456, longitude: 121.5 });

  for (const [text, position] of [
    ["Any cafés near me?", { lat: 31.2346, lon: 121.5 }],
    ["And noodles?", {}],
  ]) {
    const sent = page.waitForRequest((request) => request.method() === "POST" && request.url().endsWith("/messages"));
    await page.getByRole("textbox", { name: "Your question" }).fill(text);
    await page.keyboard.press("Enter");
    expect((await sent).postDataJSON()).toEqual({ text, ...position });
    await expect(page.locator(".bubble").last()).toHaveText(text);
  }
});

test("someone signs in by phone in Chinese, switches language, exports and leaves", async ({ site, open }) => {
  const page = await open("/me", null, { ...PHONE, locale: "zh-CN" });
  await expect(page.locator("html")).toHaveAttribute("lang", "zh-Hans");
  await page.getByRole("link", { name: "验证码登录" }).click();
  await fill(page, { phone: "138 0013 8000" });
  site.log = "";
  await press(page, "获取验证码");
  await expect.poll(() => site.log).toMatch(/code\W+\d{6}\b/);
  await fill(page, { code: site.log.match(/code\W+(\d{6})\b/)[1] });
  await press(page, "登录");
  await expect(page.locator(".profile")).toContainText("+8613800138000");

  await page.getByRole("link", { name: "English" }).click();
  await expect(page.locator("html")).toHaveAttribute("lang", "en");
  await page.getByText("Edit my profile", { exact: true }).click();
  await fill(page, { name: "Mei" });
  await press(page, "Save");
  await expect(page.locator("h1")).toHaveText("Mei");
  expect(JSON.parse(await downloaded(page, "Export")).user.name).toBe("Mei");
  await page.getByText("Leave for good").click();
  await press(page, "Erase my account");

  await expect(page.getByRole("link", { name: "Sign in" })).toBeVisible();
  expect((await page.context().cookies()).map(({ name }) => name)).not.toContain("plaza_session");
});
