// Solves the proof of work (ALTCHA) that a busy site asks for before it opens an account or sends a code.

import { Problem, call, sleep } from "./api.js";
import { sha256 } from "./sha256.js";

/** A proof may expire while a slow phone works on it, so a second one is tried. */
const MAX_PROOFS = 2;
/** The page gets a turn after this many hashes, so that it does not freeze. */
const HASHES_AT_ONCE = 5000;

/** @returns {Promise<string>} The value of the field `altcha`. */
async function solve() {
  const { algorithm, challenge, maxnumber, salt, signature } = await call("GET", "/v1/auth/challenge");
  const wanted = Int32Array.from(challenge.match(/.{8}/g), (/** @type {string} */ hex) => parseInt(hex, 16));
  for (let number = 0; number <= maxnumber; number += 1) {
    if (sha256(salt + number).every((word, index) => word === wanted[index]))
      return btoa(JSON.stringify({ algorithm, challenge, number, salt, signature }));
    if (number % HASHES_AT_ONCE === 0) await sleep(0);
  }
  throw new Problem(403, { code: "proof_required" });
}

/**
 * Makes a request. If the site asks for a proof of work, this finds one and makes the request again.
 * @template T
 * @param {(proof: {altcha?: string}) => Promise<T>} request It adds its argument's fields to its body.
 * @returns {Promise<T>}
 */
export async function withProof(request) {
  let proof = {};
  for (let solved = 0; ; solved += 1) {
    try {
      return await request(proof);
    } catch (error) {
      if (!(error instanceof Problem) || error.code !== "proof_required" || solved === MAX_PROOFS) throw error;
    }
    proof = { altcha: await solve() };
  }
}
