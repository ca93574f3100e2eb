// Remembers a purchase that has had no answer. Its key outlives a reload, so one wish is never two orders.

import { newKey } from "./api.js";
import { now } from "./clock.js";
import { visitor } from "./page.js";

/** @typedef {{key: string, termsVersion: number, quantity?: number, at: number}} Attempt */

/** @param {string | undefined} voucher */
const nameOf = (voucher) => `purchase ${visitor} ${voucher}`;

/**
 * @param {string | undefined} voucher
 * @returns {Attempt | null}
 */
export const openAttempt = (voucher) => JSON.parse(sessionStorage.getItem(nameOf(voucher)) ?? "null");

/**
 * A repeat must have the terms version and the quantity of the first request, because a key is valid for only one request.
 * @param {string | undefined} voucher
 * @param {number} termsVersion
 * @param {number} quantity
 * @returns {Attempt}
 */
export function beginAttempt(voucher, termsVersion, quantity) {
  const attempt = { key: newKey(), termsVersion, quantity, at: now() };
  sessionStorage.setItem(nameOf(voucher), JSON.stringify(attempt));
  return attempt;
}

/** @param {string | undefined} voucher */
export const endAttempt = (voucher) => sessionStorage.removeItem(nameOf(voucher));
