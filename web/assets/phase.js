// Works out which phase a sale is in at a given moment, so that its page changes on time and not at the next poll.

import { t } from "./words.js";

/**
 * The fields of the API's voucher on which the phase depends.
 * @typedef {object} Voucher
 * @property {string | null} starts_at
 * @property {string | null} ends_at
 * @property {string | null} valid_until
 * @property {boolean} paused
 * @property {boolean} place_closed
 * @property {number | null} remaining
 * @property {number} waiting
 * @property {object | null} repeat
 * @property {{opens_at: string, closes_at: string} | null} round
 * @property {string | null} next_round_at
 * @property {{closes_at: string, drawn: boolean} | null} draw
 */

/**
 * @typedef {object} Phase
 * @property {"closed" | "ended" | "paused" | "upcoming" | "entering" | "drawing" | "sold_out" | "open"} name
 * @property {number} until The instant that the page counts down to, or `Infinity` if there is none.
 * @property {string} caption The words beside the countdown.
 */

/**
 * @param {string | null | undefined} time
 * @param {number} otherwise
 */
const instant = (time, otherwise) => (time ? Date.parse(time) : otherwise);

/**
 * Returns the round that is open or comes next. A sale that does not recur is one round without an end.
 * @param {Voucher} voucher
 * @param {number} now
 */
function roundAt(voucher, now) {
  const isSoldOut = voucher.remaining === 0 || voucher.waiting > 0;
  if (!voucher.repeat) return { opens: instant(voucher.starts_at, 0), closes: Infinity, next: Infinity, isSoldOut };
  const next = instant(voucher.next_round_at, Infinity);
  const closes = instant(voucher.round?.closes_at, 0);
  // The round that the server named is over, and the next one has fresh stock.
  if (now >= closes) return { opens: next, closes: Infinity, next: Infinity, isSoldOut: false };
  return { opens: instant(voucher.round?.opens_at, 0), closes, next, isSoldOut };
}

/**
 * @param {Voucher} voucher
 * @param {number} now
 * @returns {Phase}
 */
export function phaseOf(voucher, now) {
  const ends = Math.min(instant(voucher.ends_at, Infinity), instant(voucher.valid_until, Infinity));
  const round = roundAt(voucher, now);
  const untimed = { until: Infinity, caption: "" };
  const toEnd = { until: ends, caption: t("Ends in", "距结束") };
  const nextRound = t("Next round in", "距下一场");
  if (voucher.place_closed) return { name: "closed", ...untimed };
  if (Math.max(now, round.opens) >= ends) return { name: "ended", ...untimed };
  if (voucher.paused) return { name: "paused", ...toEnd };
  if (now < round.opens) {
    const first = voucher.draw ? t("Entries open in", "距报名开始") : t("Starts in", "距开抢");
    return { name: "upcoming", until: round.opens, caption: voucher.repeat ? nextRound : first };
  }
  if (voucher.draw && !voucher.draw.drawn) {
    const until = Date.parse(voucher.draw.closes_at);
    if (now >= until) return { name: "drawing", ...untimed };
    return { name: "entering", until, caption: t("Entries close in", "距报名截止") };
  }
  if (round.isSoldOut)
    return { name: "sold_out", ...(round.next < ends ? { until: round.next, caption: nextRound } : toEnd) };
  if (round.closes < ends) return { name: "open", until: round.closes, caption: t("Round ends in", "距本场结束") };
  return { name: "open", ...toEnd };
}
