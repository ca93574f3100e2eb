// There is a way on from every page.

import { expect, fill, look, press, test } from "./support/index.js";

test("either side of a block can report the other, and a report outlasts its post", async ({ site, open }) => {
  const pest = await site.user("Pest");
  const victim = await site.user("Victim");
  const post = await pest.call("POST", "/posts", { body: "An insult" });
  await pest.call("PUT", `/users/${victim.id}/block`);
  const report = async (page, note) => {
    await fill(page, { note });
    const sent = page.waitForResponse("**/reports");
    await press(page, "Send the report");
    expect((await sent).status()).toBe(201);
    await expect(page.locator("[name=note]")).toHaveValue("");
  };

  const page = await open(`/posts/${post.id}`, victim);
  await page.refused(404);
  await page.getByText("Report", { exact: true }).click();
  await report(page, "It is about me");
  await report(page, "And it has my address");
  const blocker = await open("/me", pest);
  await blocker.getByRole("link", { name: "Report" }).click();
  await report(blocker, "They began it");
  await pest.call("DELETE", `/posts/${post.id}`);

  const admin = await open("/admin", site.admin);
  await admin.getByRole("link", { name: "Reports are waiting" }).click();
  await expect(admin.locator("#cases > li")).toHaveText([
    /has deleted[^]*It is about me[^]*my address/,
    /They began it/,
  ]);
  await look(admin);
  for (const id of [post.id, victim.id]) await site.admin.call("DELETE", `/admin/reports/${id}`);
});

test("Share makes its own link instead of a limited one, and a Chinese alias is readable", async ({ site, open }) => {
  const place = await site.place("Shared Café");
  const limited = await place.owner.call("POST", "/links", { place_id: place.id, alias: "只一次", max_clicks: 1 });
  const page = await open(`/links/${limited.id}`, place.owner);
  await expect(page.locator("#short")).toHaveText(/\/s\/只一次$/);

  for (let times = 0; times < 2; times += 1) {
    await page.goto(`/places/${place.id}`);
    await press(page, "Share");
    await expect(page.getByRole("dialog").getByRole("textbox")).toHaveValue(/\/s\/\w{6}$/);
  }

  expect((await place.owner.call("GET", "/links")).items).toHaveLength(2);
});
