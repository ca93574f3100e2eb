// Asks the browser where the visitor is.

import { sleep } from "./api.js";

/** This includes the time that the visitor takes to allow it. */
const LOCATE_WITHIN_MS = 15_000;

/**
 * The position is rounded to about ten metres, since it may stay in the browser's history.
 * @returns {Promise<{lat: number, lon: number} | void>} Nothing if the visitor refuses, or if it takes too long.
 */
export function locate() {
  const found = new Promise((resolve) =>
    navigator.geolocation.getCurrentPosition(
      ({ coords }) => resolve({ lat: Number(coords.latitude.toFixed(4)), lon: Number(coords.longitude.toFixed(4)) }),
      () => resolve(undefined),
      { maximumAge: 60_000 },
    ),
  );
  return Promise.race([found, sleep(LOCATE_WITHIN_MS)]);
}
