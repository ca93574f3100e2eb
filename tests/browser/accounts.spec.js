import { PHONE, expect, fill, look, press, test } from "./support/index.js";

const statusOf = async (site, token) =>
  (await fetch(`${site.url}/v1/me`, { headers: { Authorization: `Bearer ${token}` } })).status;

const anotherSession = async (user, password) =>
  (await user.call("POST", "/auth/sessions", { username: user.username, password })).token;

test("a user changes their password, and signs out everywhere else", async ({ site, open }) => {
  const user = await site.user("Careful");
  const before = await anotherSession(user, user.password);
  const page = await open("/me", user, PHONE);
  await page.getByText("Change my password").click();
  await fill(page, { current_password: "not the one", password: " a new password " });
  await press(page, "Change the password");
  await expect(page.getByRole("alert")).toContainText("Current password: is not");
  await page.refused(422);
  await look(page);

  await fill(page, { current_password: user.password });
  await press(page, "Change the password");

  await expect(page.locator("#toasts")).toContainText("Your password is changed");
  await expect(page.locator("[name=password]")).toHaveValue("");
  await expect.poll(() => statusOf(site, before)).toBe(401);
  const after = await anotherSession(user, " a new password ");
  await press(page, "Sign out everywhere else");
  await expect.poll(() => statusOf(site, after)).toBe(401);
  expect(await statusOf(site, user.token)).toBe(200);
});

test("an admin ends someone's sessions", async ({ site, open }) => {
  const user = await site.user("Robbed");
  const page = await open(`/people/${user.id}`, site.admin, PHONE);

  await press(page, "End their sessions");

  await expect.poll(() => statusOf(site, user.token)).toBe(401);
});

test("the sign-in page says when codes go only to numbers that have an account", async ({ open }) => {
  const page = await open("/sign-in?by=phone", null, PHONE);
  const json = { expires_in_secs: 300, accounts_only: true };
  await page.route("**/v1/auth/codes", (route) => route.fulfill({ status: 202, json }));
  await fill(page, { phone: "13800138000" });

  await press(page, "Send me a code");

  await expect(page.getByRole("alert")).toContainText("only to numbers that already have an account");
  await expect(page.getByText("A new number gets an account")).toBeHidden();
  await look(page);
});
