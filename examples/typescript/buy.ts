// Opens a small sale, buys a voucher and pays with play money. docs/front-ends.md says how to run it.

import { openAsBlob } from "node:fs";
import createClient from "openapi-fetch";
import type { components, paths } from "./plaza.js";

type Problem = components["schemas"]["Problem"];

const [baseUrl, adminToken, buyerToken, pictureFile] = process.argv.slice(2);
if (!pictureFile) throw new Error("Usage: node built/buy.js SITE ADMIN_TOKEN BUYER_TOKEN PICTURE");

/** The highest position that any answer has given. Sending it makes a query see all earlier commands. */
let position = 0;

function clientFor(token: string) {
  const client = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${token}` } });
  client.use({
    onRequest({ request }) {
      request.headers.set("Plaza-Position", String(position));
    },
    onResponse({ response }) {
      position = Math.max(position, Number(response.headers.get("Plaza-Position")));
    },
  });
  return client;
}

function dataOf<Data>({ data, error }: { data?: Data; error?: Problem }): Data {
  if (data === undefined) throw new Error(`${error?.code}: ${error?.detail}`);
  return data;
}

const admin = clientFor(adminToken);
const buyer = clientFor(buyerToken);

const file = await openAsBlob(pictureFile);
const picture = dataOf(await admin.POST("/v1/images", { body: file, bodySerializer: (body) => body }));
const place = dataOf(await admin.POST("/v1/places", { body: { name: "Corner Café", category: "cafe" } }));
const terms = {
  place_id: place.id,
  title: "Two teas",
  price: 1800,
  currency: "CNY",
  stock: 1,
  image_ids: [picture.id],
};
const voucher = dataOf(await admin.POST("/v1/vouchers", { body: terms }));

const onSale = dataOf(await buyer.GET("/v1/vouchers", { params: { query: { status: "open", sort: "new" } } }));
console.log(`The newest deal is ${onSale.items[0].title}.`);

// If the answer is lost, repeating the request with the same key cannot buy a second voucher.
const header = { "Idempotency-Key": crypto.randomUUID() };
const placed = dataOf(await buyer.POST("/v1/vouchers/{id}/orders", { params: { path: { id: voucher.id }, header } }));
const ofOrder = { params: { path: { id: placed.id } } };
const payment = dataOf(await buyer.POST("/v1/orders/{id}/payments", ofOrder));
dataOf(await buyer.POST("/v1/payments/sandbox/{payment_id}/confirm", { params: { path: { payment_id: payment.id } } }));

const order = dataOf(await buyer.GET("/v1/orders/{id}", ofOrder));
if (order.status !== "paid") throw new Error(`The order is ${order.status}.`);
console.log(`The order is paid, and its code is ${order.redemption_code}.`);

const late = await admin.POST("/v1/vouchers/{id}/orders", { params: { path: { id: voucher.id } } });
if (late.error?.code !== "sold_out") throw new Error("The only unit was sold twice.");
console.log("The next buyer is told that the deal is sold out.");

/** This is never called. It only shows that a misspelt word does not compile. */
export function misspell(problem: Problem): void {
  // @ts-expect-error: There is no such status.
  if (order.status === "payed") return;
  // @ts-expect-error: There is no such error code.
  if (problem.code === "soldout") return;
  // @ts-expect-error: There is no such sort.
  void buyer.GET("/v1/vouchers", { params: { query: { sort: "cheapest" } } });
}
