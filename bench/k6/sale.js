// A flash sale on a site of your own: purchases and reads, each at a fixed arrival rate. See docs/deploying.md.
// It adds a place, a voucher and orders to the site's log, where they stay.

import { check, fail } from "k6";
import { SharedArray } from "k6/data";
import execution from "k6/execution";
import http from "k6/http";
import { Counter } from "k6/metrics";

import { API, P99_MS, SECS, arrivals, asAdmin, whole } from "./site.js";

/** @typedef {{place: string, voucher: string}} Sale The ids of what `setup` made. */

const BUY_RATE = whole("BUY_RATE", 200);
const READ_RATE = whole("READ_RATE", 400, 0);

/** @type {string[]} */
const tokens = new SharedArray("buyers", () => {
  const path = __ENV.BUYERS || "buyers.jsonl";
  const lines = open(path)
    .split("\n")
    .filter((line) => line.trim());
  if (lines.length === 0) fail(`${path} has no buyers`);
  return lines.map((line, index) => JSON.parse(line).token || fail(`line ${index + 1} of ${path} has no token`));
});

/** How many different people try. Each may hold one unit. */
const DEMAND = Math.min(tokens.length, BUY_RATE * SECS);
const STOCK = whole("STOCK", Math.ceil(DEMAND / 2));

const won = new Counter("orders_won");
const soldOut = new Counter("sold_out");
/** Orders that were answered, less the units that the site says are taken. A lost answer leaves it below 0. */
const unaccounted = new Counter("orders_unaccounted");

/** @type {import('k6/options').Options} */
export const options = {
  scenarios: { buy: arrivals("buy", BUY_RATE), ...(READ_RATE > 0 && { read: arrivals("read", READ_RATE) }) },
  summaryTrendStats: ["med", "p(95)", "p(99)", "max"],
  thresholds: {
    orders_won: ["count>0", `count<=${STOCK}`],
    orders_unaccounted: ["count<=0"],
    // A sale that never ran out says nothing about overselling.
    ...(STOCK < DEMAND && { sold_out: ["count>0"] }),
    "checks{scenario:buy}": ["rate>0.99"],
    "http_req_duration{scenario:buy}": [`p(99)<${P99_MS}`],
    ...(READ_RATE > 0 && {
      "checks{scenario:read}": ["rate>0.99"],
      "http_req_duration{scenario:read}": [`p(99)<${P99_MS}`],
    }),
    dropped_iterations: [`count<=${Math.floor(((BUY_RATE + READ_RATE) * SECS) / 100)}`],
  },
};

/** @returns {Sale} */
export function setup() {
  const place = String(asAdmin("POST", "/places", { name: "Load test", category: "test" }).json("id"));
  // An order that expired during the run would put its unit back on sale, and look like one too many.
  const terms = { price: 100, currency: "USD", stock: STOCK, pay_within_secs: SECS + 3600 };
  const voucher = String(asAdmin("POST", "/vouchers", { place_id: place, title: "Load test", ...terms }).json("id"));
  return { place, voucher };
}

const orderOrRefusal = http.expectedStatuses(201, 409);

/** @param {Sale} sale */
export function buy({ voucher }) {
  const token = tokens[execution.scenario.iterationInTest % tokens.length];
  const answer = http.post(`${API}/vouchers/${voucher}/orders`, null, {
    headers: { Authorization: `Bearer ${token}` },
    responseCallback: orderOrRefusal,
  });
  const isWon = answer.status === 201;
  const refusal = answer.status === 409 ? answer.json("code") : null;
  won.add(Number(isWon));
  unaccounted.add(Number(isWon));
  soldOut.add(Number(refusal === "sold_out"));
  check(answer, {
    "a purchase is won or refused": () => isWon || refusal === "sold_out" || refusal === "limit_reached",
  });
}

/** @param {Sale} sale */
export function read({ place, voucher }) {
  const paths = [`/vouchers/${voucher}`, `/places/${place}`, `/vouchers/${voucher}`, `/places/${place}/vouchers`];
  const answer = http.get(API + paths[execution.scenario.iterationInTest % paths.length]);
  check(answer, { "a read is answered": ({ status }) => status === 200 });
}

/**
 * Pausing the sale makes the count final. The place is closed only afterwards, because that cancels its pending orders.
 * @param {Sale} sale
 */
export function teardown({ place, voucher }) {
  const paused = asAdmin("PATCH", `/vouchers/${voucher}`, { paused: true });
  const remaining = asAdmin("GET", `/vouchers/${voucher}`, null, paused).json("remaining");
  asAdmin("DELETE", `/places/${place}`, null);
  if (typeof remaining !== "number" || remaining < 0) fail(`the site says that ${remaining} remain`);
  unaccounted.add(Number(remaining) - STOCK);
}
