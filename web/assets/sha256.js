// SHA-256. The browser's own is missing on a site without https, and is slow for many short texts.

const PRIMES = [...Array(312).keys()].filter((n, _, all) => n > 1 && all.slice(2, n).every((d) => n % d !== 0));

/**
 * Returns the first 32 bits after the point, which is how the standard defines its constants.
 * @param {number} root
 */
const fraction = (root) => ((root % 1) * 2 ** 32) | 0;
const INITIAL = Int32Array.from(PRIMES.slice(0, 8), (prime) => fraction(Math.sqrt(prime)));
const ROUNDS = Int32Array.from(PRIMES, (prime) => fraction(Math.cbrt(prime)));

const encoder = new TextEncoder();
const schedule = new Int32Array(64);

/**
 * @param {number} word
 * @param {number} bits
 */
const rotate = (word, bits) => (word >>> bits) | (word << (32 - bits));

/**
 * Mixes the block that is in the first 16 words of `schedule` into the state.
 * @param {Int32Array} state
 */
function compress(state) {
  for (let i = 16; i < 64; i += 1) {
    const early = schedule[i - 15];
    const late = schedule[i - 2];
    const sigma0 = rotate(early, 7) ^ rotate(early, 18) ^ (early >>> 3);
    const sigma1 = rotate(late, 17) ^ rotate(late, 19) ^ (late >>> 10);
    schedule[i] = schedule[i - 16] + sigma0 + schedule[i - 7] + sigma1;
  }
  let [a, b, c, d, e, f, g, h] = state;
  for (let i = 0; i < 64; i += 1) {
    const first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + ROUNDS[i] + schedule[i];
    const second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    h = g;
    g = f;
    f = e;
    e = (d + first) | 0;
    d = c;
    c = b;
    b = a;
    a = (first + second) | 0;
  }
  [a, b, c, d, e, f, g, h].forEach((word, index) => (state[index] += word));
}

/**
 * @param {string} text
 * @returns {Int32Array} The digest, as eight words.
 */
export function sha256(text) {
  const bytes = encoder.encode(text);
  const length = Math.ceil((bytes.length + 9) / 64) * 64;
  const state = INITIAL.slice();
  for (let start = 0; start < length; start += 64) {
    // The text is followed by one set bit, zeros, and its length in bits.
    for (let at = start; at < start + 64; at += 1) {
      const word = (at - start) >> 2;
      schedule[word] = (schedule[word] << 8) | (at < bytes.length ? bytes[at] : at === bytes.length ? 0x80 : 0);
    }
    if (start + 64 === length) schedule[15] = bytes.length * 8;
    compress(state);
  }
  return state;
}
