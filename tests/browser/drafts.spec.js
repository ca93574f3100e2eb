// What someone has typed or picked is not lost.

import { PHONE, expect, fill, holdBack, press, signIn, test } from "./support/index.js";

test("pictures that are picked at any time are posted, and a draft outlasts other tabs and a sign-in", async ({
  site,
  open,
}) => {
  const writer = await site.user("Writer");
  const page = await open("/feed", writer, PHONE);
  const buffer = await page.locator(".brand").screenshot();
  const picture = (name) => ({ name, mimeType: "image/png", buffer });
  const pick = (...files) => page.locator("[type=file]").setInputFiles(files);
  await page.getByText("Write a post").click();
  await fill(page, { body: "Half a thought" });

  await pick({ ...picture("broken.png"), buffer: Buffer.from("no picture") }, picture("one.png"));
  await expect(page.locator("[data-refused]")).toContainText("broken.png");
  await page.refused(422);
  await expect(page.locator("[data-pictures] img")).toHaveCount(1);
  await page.getByRole("link", { name: "New", exact: true }).click();
  await page.waitForURL(/tab=new/);
  await page.context().clearCookies({ name: "plaza_session" });
  await press(page, "Post");
  await signIn(page, writer);
  await expect(page.locator("[name=body]")).toHaveValue("Half a thought");
  await expect(page.locator("[data-pictures] img")).toHaveCount(1);
  page.errors = page.errors.filter((error) => !error.includes("401"));

  const release = await holdBack(page, "**/v1/images");
  await pick(picture("two.png"));
  await pick(picture("three.png"));
  await press(page, "Post");
  release();

  await expect(page.locator(".post", { hasText: "Half a thought" }).locator(".pictures img")).toHaveCount(3);
  await expect(page.locator("[name=body]")).toHaveValue("");
});

test("the guide's box keeps what is typed while sending, and its answer leads to the help it cites", async ({
  site,
  model,
  open,
}) => {
  await site.admin.call("POST", "/knowledge", { title: "Parrots", body: "Parrots ride free." });
  const usual = { ...model };
  Object.assign(model, { tool: ["search_knowledge", "Parrots"], ending: "length" });
  const page = await open("/guide", await site.user());
  const box = page.getByRole("textbox", { name: "Your question" });
  const release = await holdBack(page, "**/messages");

  await box.fill("Parrots?");
  // Safari ends the composition before it sends the Enter that confirms it.
  await box.dispatchEvent("keydown", { key: "Enter", keyCode: 229, isComposing: false });
  await expect(page.locator("#ask")).not.toHaveAttribute("aria-busy");
  await box.press("Enter");
  await box.pressSequentially(" And dogs?");
  release();

  await expect(page.locator(".bubble")).toHaveText(["Parrots?"]);
  await expect(box).toHaveValue("And dogs?");
  await expect(page.locator(".answer .notice")).toContainText("cut off");
  Object.assign(model, usual);
  await page.locator("a.cite").click();
  await expect(page.locator("main")).toContainText("Parrots ride free.");
});

test("Near me keeps the category, and a favourite outlasts the sign-in", async ({ site, open }) => {
  const located = { geolocation: { latitude: 30.2596, longitude: 120.1683 }, permissions: ["geolocation"] };
  const page = await open("/search?type=place&category=restaurant&sort=rating", null, located);
  await press(page, "Near me");
  await page.waitForURL(/category=restaurant.*lat=30.2596/);
  await page.locator("#hits .cover").first().click();
  const user = await site.user();

  await press(page, "Favourite");
  await signIn(page, user);

  await expect(page.locator("#favorite")).toHaveText("Unfavourite");
  expect((await user.call("GET", "/me/favorites")).items).toHaveLength(1);
});

test("a list goes on past its first page, and Back returns to all that was loaded", async ({ site, open }) => {
  const writer = await site.user("Writer");
  const post = await writer.call("POST", "/posts", { body: "Popular" });
  const fans = await Promise.all(Array.from({ length: 22 }, (_, number) => site.user(`Fan ${number}`)));
  await Promise.all(fans.map((fan) => fan.call("PUT", `/posts/${post.id}/like`)));
  const page = await open(`/posts/${post.id}`, writer, PHONE);
  await page.getByText("Show more").click();
  await expect(page.locator("#likers li")).toHaveCount(22);

  await page.locator("#likers a").last().click();
  await page.waitForURL(/people/);
  await page.goBack();

  await expect(page.locator("#likers li")).toHaveCount(22);
  await page.getByRole("button", { name: "Like 22" }).click();
  await expect(page.locator("#likers li")).toHaveCount(23);
});
