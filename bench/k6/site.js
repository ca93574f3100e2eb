// What the load tests share: their variables, their arrival rates, and calls to the site as its admin.

import { fail } from "k6";
import http from "k6/http";

/**
 * @param {string} name
 * @returns {string}
 */
function required(name) {
  return __ENV[name] || fail(`${name} is not set`);
}

/**
 * @param {string} name
 * @param {number} fallback
 * @param {number} [least]
 * @returns {number}
 */
export function whole(name, fallback, least = 1) {
  const value = Number(__ENV[name] || fallback);
  return Number.isInteger(value) && value >= least ? value : fail(`${name} must be a whole number from ${least} up`);
}

export const SITE = required("SITE").replace(/\/+$/, "");
export const API = `${SITE}/v1`;
const ADMIN_TOKEN = required("ADMIN_TOKEN");
export const SECS = whole("SECS", 30);
export const P99_MS = whole("P99_MS", 500);

/**
 * @param {string} exec
 * @param {number} rate A second.
 * @returns {import('k6/options').Scenario}
 */
export function arrivals(exec, rate) {
  // Enough to keep the rate if every answer takes P99_MS. k6 drops arrivals while it makes more.
  const preAllocatedVUs = Math.ceil((rate * P99_MS) / 1000) + 1;
  return { executor: "constant-arrival-rate", exec, rate, duration: `${SECS}s`, preAllocatedVUs };
}

/**
 * Calls as the admin, and fails the test unless that succeeds.
 * @param {string} method
 * @param {string} path
 * @param {object | null} body
 * @param {import('k6/http').Response} [after] A command whose effect a query must see.
 * @returns {import('k6/http').Response}
 */
export function asAdmin(method, path, body, after) {
  const headers = {
    Authorization: `Bearer ${ADMIN_TOKEN}`,
    "Content-Type": "application/json",
    ...(after && { "Plaza-Position": after.headers["Plaza-Position"] }),
  };
  const answer = http.request(method, API + path, body && JSON.stringify(body), { headers });
  if (answer.status < 200 || answer.status > 299)
    fail(`${method} ${path}: ${answer.status} ${answer.body || answer.error}`);
  return answer;
}
