// Clicks on short links at a fixed arrival rate, on a site of your own. See docs/deploying.md.
// It adds links and their clicks to the site's log, where they stay. No redirect is followed.

import { check, sleep } from "k6";
import execution from "k6/execution";
import http from "k6/http";
import { Counter } from "k6/metrics";

import { P99_MS, SECS, SITE, arrivals, asAdmin, whole } from "./site.js";

/** @typedef {{id: string, code: string, target: string}} Link */

const CLICK_RATE = whole("CLICK_RATE", 80);
const LINKS = whole("LINKS", 20);
/** A click reaches the statistics within 5 s if all is well. */
const COUNTED_WITHIN_SECS = 30;
const BROWSER = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Version/17.5 Safari/604.1";

const redirected = new Counter("clicks_redirected");
/** Redirects that were answered, less the clicks in the site's statistics. */
const uncounted = new Counter("clicks_uncounted");

/** @type {import('k6/options').Options} */
export const options = {
  scenarios: { click: arrivals("click", CLICK_RATE) },
  maxRedirects: 0,
  setupTimeout: "10m",
  teardownTimeout: "10m",
  summaryTrendStats: ["med", "p(95)", "p(99)", "max"],
  thresholds: {
    clicks_redirected: ["count>0"],
    clicks_uncounted: ["count==0"],
    "checks{scenario:click}": ["rate>0.99"],
    "http_req_duration{scenario:click}": [`p(99)<${P99_MS}`],
    dropped_iterations: [`count<=${Math.floor((CLICK_RATE * SECS) / 100)}`],
  },
};

/** @returns {Link[]} */
export function setup() {
  return Array.from({ length: LINKS }, (_, index) => {
    const target = `https://example.com/load-test/${index}`;
    const made = asAdmin("POST", "/links", { url: target, title: "Load test" });
    return { id: String(made.json("id")), code: String(made.json("code")), target };
  });
}

/** @param {Link[]} links */
export function click(links) {
  // Every second click goes to the first link, as when one link is shared widely.
  const turn = execution.scenario.iterationInTest;
  const { code, target } = links[turn % 2 === 0 ? 0 : Math.floor(turn / 2) % links.length];
  const answer = http.get(`${SITE}/s/${code}`, { headers: { "User-Agent": BROWSER }, tags: { name: "/s/{code}" } });
  const isRedirected = answer.status === 302;
  redirected.add(Number(isRedirected));
  uncounted.add(Number(isRedirected));
  check(answer, { "a click leads to the link's target": () => isRedirected && answer.headers.Location === target });
}

/**
 * @param {Link[]} links
 * @returns {number}
 */
function counted(links) {
  return links.reduce((sum, { id }) => sum + Number(asAdmin("GET", `/links/${id}/stats`, null).json("clicks")), 0);
}

/**
 * k6 does not tell `teardown` how many clicks were answered. So it waits until the statistics have all that were
 * planned, or until the time is up.
 * @param {Link[]} links
 */
export function teardown(links) {
  const deadline = Date.now() + COUNTED_WITHIN_SECS * 1000;
  do sleep(5);
  while (counted(links) < CLICK_RATE * SECS && Date.now() < deadline);
  // The last batch may hold a click more than was planned.
  sleep(3);
  uncounted.add(-counted(links));
  for (const { id } of links) asAdmin("DELETE", `/links/${id}`, null);
}
