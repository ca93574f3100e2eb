// A second factor, the support desk and the moderators' queue.

import { PHONE, expect, fill, look, paidOrder, press, signIn, test } from "./support/index.js";
import { totpCode } from "./support/totp.js";

test("a person switches a second factor on, and signs in with a recovery code", async ({ site, open }) => {
  const user = await site.user("Careful");
  const page = await open("/me/security", user, PHONE);
  await press(page, "Set it up");
  await fill(page.locator("#totp"), { code: totpCode(await page.locator("#secret").textContent()) });
  await look(page);
  await press(page, "Switch on");
  await expect(page.locator("#reveal code")).not.toBeEmpty();
  const [recoveryCode] = (await page.locator("#reveal code").textContent()).split("\n");

  const other = await open("/sign-in?next=/me/security");
  await signIn(other, user);
  await other.refused(401);
  await fill(other, { totp: recoveryCode });
  await press(other, "Continue");

  await expect(other.locator("#sessions li")).toHaveCount(2);
  await press(other.locator("#sessions"), "Sign out");
  await expect(other.locator("#sessions li")).toHaveCount(1);
  await expect(user.call("GET", "/me")).rejects.toThrow(/401/);
});

test("support finds a buyer by name, and sees their order and timeline", async ({ site, open }) => {
  const place = await site.place("Desk Café");
  const { buyer } = await paidOrder(site, await place.voucher());
  await buyer.call("PATCH", "/me", { name: "Worried Wombat" });
  const agent = await site.user("Agent");
  await site.admin.call("PUT", `/admin/users/${agent.id}/role`, { role: "support" });

  const page = await open("/admin/people?q=wombat", agent, PHONE);
  await look(page);
  await page.getByRole("link", { name: "Worried Wombat" }).click();

  await expect(page.locator("#orders")).toContainText("Two teas");
  await expect(page.locator("#timeline")).toContainText("Paid");
  await look(page);
  expect((await buyer.call("GET", "/me/data-views")).items.map(({ shown }) => shown)).toContain("timeline");
});

test("a moderator lists a word, and approves the post that it has held", async ({ site, open }) => {
  const [moderator, author] = [await site.user("Reader"), await site.user("Author")];
  await site.admin.call("PUT", `/admin/users/${moderator.id}/role`, { role: "moderator" });
  const page = await open("/admin/words", moderator);
  await fill(page.locator("form.card"), { words: "axolotl，narwhal" });
  await press(page, "Save");
  await expect(page.locator("#words li")).toHaveCount(2);
  await look(page);
  const { id } = await author.call("POST", "/posts", { body: "A NARWHAL for sale" });
  await expect(site.admin.call("GET", "/admin/holds")).resolves.toMatchObject({ items: [{ id }] });

  await page.goto("/admin/holds");
  await look(page);
  await press(page, "Approve");

  await expect(page.locator("#holds")).toContainText("Nothing is waiting");
  const visitor = await open(`/posts/${id}`);
  await expect(visitor.locator("main")).toContainText("A NARWHAL for sale");
});
