// Every page that a test opens is watched: a console error or a serious axe finding fails the test.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import AxeBuilder from "@axe-core/playwright";
import { test as base, chromium, expect } from "@playwright/test";

import { startModel } from "./model.js";
import { startSite } from "./site.js";

export { expect };
export const PHONE = { viewport: { width: 375, height: 740 }, isMobile: true, hasTouch: true };

function systemChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const onPath = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const onMac = ["Chromium", "Google Chrome"].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`);
  const found = process.env.CHROMIUM || [...onPath, ...onMac].find(existsSync);
  if (!found) throw new Error("Chromium is not on the PATH. Install it, or name it in CHROMIUM.");
  return found;
}

/** What is wrong with a page as it stands. */
export async function findings(page) {
  const { violations } = await new AxeBuilder({ page })
    .setLegacyMode()
    .options({ resultTypes: ["violations"] })
    .analyze();
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  const width = await page.evaluate(() => document.documentElement.scrollWidth);
  const tooWide = width > page.viewportSize().width ? [`it is ${width} pixels wide`] : [];
  return [...serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`)), ...tooWide];
}

export const look = async (page) => expect(await findings(page), page.url()).toEqual([]);

export const press = (root, name) => root.getByRole("button", { name, exact: true }).click();

export async function fill(root, values) {
  for (const [name, value] of Object.entries(values)) await root.locator(`[name=${name}]:visible`).fill(value);
}

export async function paidOrder(site, voucher) {
  const buyer = await site.user("Buyer");
  const { id } = await buyer.call("POST", `/vouchers/${voucher.id}/orders`);
  await buyer.call("POST", `/payments/sandbox/${(await buyer.call("POST", `/orders/${id}/payments`)).id}/confirm`);
  return { id, buyer };
}

/** Holds back the requests to some addresses, and returns the function that lets them through. */
export async function holdBack(page, pattern) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route(pattern, (route) => released.then(() => route.continue()));
  return release;
}

export async function signIn(page, user) {
  await fill(page, { username: user.username, password: user.password });
  await press(page, "Sign in");
}

export const test = base.extend({
  model: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      const model = await startModel();
      await use(model);
      model.stop();
    },
    { scope: "worker" },
  ],
  site: [
    async ({ model }, use) => {
      const site = await startSite(model);
      await use(site);
      await site.stop();
    },
    { scope: "worker", timeout: 240_000 },
  ],
  browser: [
    async ({ site }, use) => {
      // The camera shows whatever picture a test puts in this file.
      const camera = [
        "--use-fake-device-for-media-stream",
        `--use-file-for-fake-video-capture=${site.dir}/camera.mjpeg`,
      ];
      const browser = await chromium.launch({
        executablePath: systemChromium(),
        args: [...camera, "--no-proxy-server"],
      });
      await use(browser);
      await browser.close();
    },
    { scope: "worker" },
  ],
  /** Opens a path in a browser of its own, as a user or signed out. */
  open: async ({ browser, site }, use) => {
    const pages = [];
    await use(async (path, user, options) => {
      const context = await browser.newContext({
        baseURL: site.url,
        locale: "en-GB",
        timezoneId: "America/Los_Angeles",
        ...options,
      });
      context.setDefaultTimeout(30_000);
      const cookies = { plaza_position: String(site.seen), ...(user && { plaza_session: user.token }) };
      await context.addCookies(Object.entries(cookies).map(([name, value]) => ({ name, value, url: site.url })));
      const page = Object.assign(await context.newPage(), { errors: [] });
      page.on("console", (message) => message.type() === "error" && page.errors.push(message.text()));
      page.on("pageerror", (error) => page.errors.push(String(error)));
      page.on("dialog", (dialog) => (dialog.type() === "alert" && page.errors.push("an alert"), dialog.accept()));
      /** Chromium logs each refusal. A test that asks for one takes that line away. */
      page.refused = async (cause) => {
        await expect.poll(() => page.errors).toEqual([expect.stringContaining(String(cause))]);
        page.errors.length = 0;
      };
      pages.push(page);
      await page.goto(path);
      return page;
    });
    const errors = pages.flatMap((page) => page.errors);
    await Promise.all(pages.map((page) => page.context().close()));
    expect(errors).toEqual([]);
  },
});
