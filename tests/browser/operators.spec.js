import { PHONE, expect, fill, findings, look, press, test } from "./support/index.js";

test("an operator signs in, rebuilds read models, and follows an event to its causes", async ({ site, open }) => {
  const page = await open("/admin/projections");
  await fill(page, { username: "admin", password: "not the one" });
  await press(page, "Sign in");
  await expect(page.getByRole("alert")).toContainText("That is not right");
  await page.refused(401);
  await fill(page, { password: site.admin.password });
  await press(page, "Sign in");

  for (const name of ["orders", "search"]) {
    await press(page, `Rebuild ${name}`);
    await expect(page.locator(`[id^=model-${name}-]`)).toContainText(/No lag[^]*Rebuilt in/);
  }
  await look(page);

  await page.getByRole("link", { name: "Events" }).click();
  const place = await site.place("Log Café");
  await place.owner.call("POST", `/vouchers/${(await place.voucher({ stock: 1, pay_within_secs: 1 })).id}/orders`);
  await page.getByRole("link", { name: "OrderExpired" }).first().click();
  await expect(page.locator("#steps b")).toHaveText(["1. OrderPlaced", "2. OrderExpired"]);
  await expect(page.locator("#state .changed").filter({ hasText: "status" })).toContainText(/pending\s+expired/i);
  await expect(page.locator("#causes")).toContainText(/OrderPlaced[^]*by a request[^]*OrderExpired[^]*because of/);
  await look(page);
  await page.locator("#steps a").first().click();
  await expect(page.locator("#state")).not.toContainText(/expired/i);
});

test("an import is previewed before anything is written", async ({ site, open }) => {
  const page = await open("/admin/import", site.admin);
  await page.getByText("More options").click();
  await page.locator("[name=currency]").selectOption("GBP");
  const buffer = Buffer.from("name;category;lat;lon;average_price\nZebra Deli;deli;30,1;120,1;12\n;deli;1;1;1\n");
  await page.locator("[type=file]").setInputFiles({ name: "places.csv", mimeType: "text/csv", buffer });
  await press(page, "Preview");
  await expect(page.locator(".figures dd")).toHaveText(["1", "0", "0", "1", "0"]);
  await expect(page.locator(".notes")).toContainText("line 3");
  expect((await site.admin.call("GET", "/places?category=deli")).items).toEqual([]);
  await look(page);

  await press(page, "Import");
  await expect(page.getByText("The import is done")).toBeVisible();
  expect((await site.admin.call("GET", "/places?category=deli")).items).toMatchObject([{ currency: "GBP" }]);
  await page.goto("/search?q=zebra");
  await expect(page.locator("#hits mark")).toHaveText("Zebra");
});

test("a preview lists new and changed places, conflicts, and a row that is another place", async ({ site, open }) => {
  const page = await open("/admin/import", site.admin, PHONE);
  const preview = async (...rows) => {
    const buffer = Buffer.from(["id,name,category,lat,lon,phone,address", ...rows].join("\n"));
    await page.locator("[type=file]").setInputFiles({ name: "places.csv", mimeType: "text/csv", buffer });
    await press(page, "Preview");
  };
  await fill(page, { source: "survey" });
  await preview("1,Yak Diner,diner,31.19,121.44,5550001,1 Old Road", "2,Wang Kitchen,diner,31.1,121.4,,");
  await press(page, "Import");
  const link = await page.locator("#created-places").getByRole("link", { name: "Yak Diner" }).getAttribute("href");
  await site.admin.call("PATCH", link, { phone: "5550002" });

  await preview(
    "1,Yak Diner,diner,31.19,121.44,5550003,<i>2 New Road</i>",
    "2,Pretty Nails,beauty,31.228,121.52,,",
    "3,<img src=x> Bar,bar,31.3,121.3,,",
  );

  await expect(page.locator(".figures dd")).toHaveText(["1", "1", "0", "1", "1"]);
  await expect(page.locator("#conflicting-places")).toContainText("Phone: keeps 5550002; the file has 5550003");
  await expect(page.locator("#updated-places")).toContainText("Address: 1 Old Road → <i>2 New Road</i>");
  await expect(page.locator("#created-places")).toContainText("<img src=x> Bar");
  await expect(page.locator(".notes")).toContainText(/another place.*Wang Kitchen.*Pretty Nails/);
  await look(page);

  await page.getByLabel("overwrite the hand edit").check();
  await expect(page.locator("[data-report]")).toBeHidden();
  await press(page, "Preview");
  await press(page, "Import");
  await expect(page.getByText("The import is done")).toBeVisible();
  await expect(page.locator("#updated-places")).toContainText("Phone: 5550002 → 5550003");
  await expect(page.locator("#conflicting-places")).toHaveCount(0);
});

test("an operator teaches search a district and a synonym", async ({ site, open }) => {
  await site.admin.call("POST", "/places", { name: "Far Point", category: "cafe", lat: 50.2, lon: 0.8 });
  const page = await open("/admin/search", site.admin);
  const geometry = { type: "Polygon", coordinates: JSON.parse("[[[0, 50], [1, 50], [1, 51], [0, 50]]]") };
  const buffer = Buffer.from(JSON.stringify({ type: "Feature", properties: { name: "Saltmarsh" }, geometry }));
  await page.locator("[type=file]").setInputFiles({ name: "districts.geojson", mimeType: "text/plain", buffer });
  await press(page, "Preview");
  await press(page, "Import");
  await expect(page.locator("#districts")).toContainText("Saltmarsh");
  await fill(page, { words: "java joint，café" });
  await press(page, "Add");
  await expect(page.locator("#synonyms")).toContainText("java joint = café");
  await look(page);

  await page.goto("/search?q=saltmarsh+java+joint");
  await expect(page.locator("#hits li")).toHaveText([/Far Point/]);
});

test("an operator moderates, teaches the guide and sets up a webhook", async ({ site, model, open }) => {
  const post = await (await site.user("Seller")).call("POST", "/posts", { body: "Cheap watches" });
  const reporter = await open(`/posts/${post.id}`, await site.user());
  await reporter.getByText("Report", { exact: true }).click();
  await press(reporter, "Send the report");
  await expect(reporter.locator("#toasts")).toContainText("Thank you");
  await site.admin.call("PATCH", "/me", {});

  const page = await open("/admin/reports", site.admin);
  await look(page);
  await press(page, "Hide the post");
  await expect(page.getByText("No report is waiting")).toBeVisible();
  await page.getByRole("link", { name: "Hidden posts" }).click();
  await expect(page.locator("#posts")).toContainText("Cheap watches");
  await press(page, "Restore");
  await expect(page.getByText("No post is hidden")).toBeVisible();

  await page.goto("/admin/knowledge");
  await page.getByText("Add a document", { exact: true }).click();
  await fill(page, { title: "Dogs", body: "They are welcome." });
  await press(page, "Add");
  await expect(page.locator("#documents")).toContainText("Dogs");

  await page.goto("/admin/webhooks");
  await fill(page, { url: `${model.url}/hook`, event_types: "place.*" });
  await press(page, "Add");
  await page.waitForURL(/webhooks\/./);
  await site.place("Hook Café");
  await expect(page.locator("#deliveries")).toContainText(/PlaceCreated[^]*Delivered/);
  await look(page);
  await press(page, "Delete");
  await expect(page.getByText("There are no webhooks yet")).toBeVisible();
});

const LOOKS = [
  ["on a phone, dark and in Chinese", { ...PHONE, colorScheme: "dark", locale: "zh-CN" }],
  ["on a wide screen, light and in English", {}],
];
for (const [how, options] of LOOKS) {
  test(`every other page is sound ${how}`, async ({ site, open }) => {
    const first = async (path) => (await site.admin.call("GET", path)).items[0];
    const [{ place_id: place }, sale, post] = [
      await first("/me/roles"),
      await first("/vouchers?status=upcoming"),
      await first("/posts"),
    ];
    const paths = [
      ...["/", "/search?q=noodles", `/places/${place}`, "/vouchers", `/vouchers/${sale.id}`, "/orders", "/challenges"],
      ...[
        "/leaderboards",
        "/feed?tab=hot",
        `/posts/${post.id}`,
        "/links",
        "/guide",
        "/me",
        "/notifications",
        "/manage",
      ],
      ...["", "/vouchers", "/find", "/unused", "/owed", "/challenges", "/staff", "/books", "/chain"].map(
        (tab) => `/manage/places/${place}${tab}`,
      ),
      ...[
        "",
        "/events",
        "/hidden-posts",
        "/closed-places",
        "/duplicates",
        "/dead-letters",
        "/owed",
        "/import",
        "/knowledge",
        `/streams/place/${place}`,
      ].map((tab) => `/admin${tab}`),
    ];
    const page = await open("/sign-in", null, options);
    await look(page);
    await page.context().addCookies([{ name: "plaza_session", value: site.admin.token, url: site.url }]);
    for (const path of paths) {
      await page.goto(path);
      await page.evaluate(() => document.querySelectorAll("details").forEach((part) => (part.open = true)));
      await look(page);
    }
  });
}

test("the checks can fail, and the policy stops inline script", async ({ open }) => {
  const page = await open("/no/such/page");
  await expect(page.locator("h1")).toHaveText("There is nothing here");
  await page.refused(404);

  await page.evaluate(() => {
    document.body.append(Object.assign(document.createElement("script"), { text: "window.ran = true" }));
    document.querySelector("main").append(document.createElement("button"));
  });

  await page.refused("Content Security Policy");
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
  expect(await findings(page)).toEqual([expect.stringContaining("button-name")]);
});
