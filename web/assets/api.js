// Calls Plaza's public API as the visitor, whose session is a cookie that this script cannot read.

const ANSWER_WITHIN_MS = 20_000;
const UPLOAD_WITHIN_MS = 30 * 60_000;
const POSITION_KEPT_SECS = 300;

/** An answer that is no success, or none at all, which has the status 0. */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {{code?: string, detail?: string, errors?: {field: string, detail: string}[], [more: string]: unknown}} body
   */
  constructor(status, body) {
    super(body.detail ?? "");
    this.status = status;
    this.code = body.code ?? (status === 0 ? "offline" : "unavailable");
    this.body = body;
    /** Whether a command was sent that may have been carried out. It is safe to repeat if it had a session. */
    this.mayBeDone = false;
  }

  /** Whether the site gave neither a yes nor a no. */
  get isUndecided() {
    return this.status === 0 || this.status >= 500;
  }
}

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** `crypto.randomUUID` is missing on a site without https. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * Every later query and page sends it back, and so shows what was just done.
 * @param {string | null} position
 */
function remember(position) {
  const known = Number(document.cookie.match(/(?:^|; )plaza_position=(\d+)/)?.[1] ?? 0);
  if (Number(position) > known) {
    document.cookie = `plaza_position=${position}; Path=/; Max-Age=${POSITION_KEPT_SECS}; SameSite=Lax`;
  }
}

/**
 * One attempt.
 * @param {string} method
 * @param {string} path
 * @param {{body?: unknown, key?: string, version?: string}} [options]
 * @returns {Promise<any>}
 */
export async function call(method, path, { body, key, version } = {}) {
  const isFile = body instanceof Blob;
  let response, text;
  try {
    response = await fetch(path, {
      method,
      headers: {
        "Plaza-Page": "1",
        ...(key && { "Idempotency-Key": key }),
        ...(version && { "If-Match": `"${version}"` }),
      },
      body: isFile ? body : JSON.stringify(body),
      signal: AbortSignal.timeout(isFile ? UPLOAD_WITHIN_MS : ANSWER_WITHIN_MS),
    });
    text = await response.text();
  } catch {
    throw new Problem(0, {});
  }
  remember(response.headers.get("Plaza-Position"));
  const answer = response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : {};
  if (!response.ok) throw new Problem(response.status, answer);
  return answer;
}

/** @type {Map<string, string>} The key of each command whose outcome is not known. */
const undecided = new Map();

/**
 * Gives a command, and repeats it with the same key while its outcome is not known. So does the visitor who gives
 * it again after that.
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 * @param {{key?: string, version?: string, attempts?: number, onRetry?: () => void}} [options]
 * @returns {Promise<any>}
 */
export async function send(method, path, body, { key, version, attempts = 3, onRetry } = {}) {
  const command = body instanceof Blob ? newKey() : JSON.stringify([method, path, body]);
  key ??= undecided.get(command) ?? newKey();
  let mayBeDone = undecided.has(command);
  undecided.clear();
  for (let attempt = 1; ; attempt += 1) {
    try {
      return await call(method, path, { body, key, version });
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      mayBeDone ||= error.isUndecided && error.code !== "busy";
      // A rate limit refuses before the key is looked up, so it says nothing about an earlier attempt.
      if (!error.isUndecided && !(mayBeDone && error.status === 429)) throw error;
      if (attempt >= attempts) {
        if (mayBeDone) undecided.set(command, key);
        throw Object.assign(error, { mayBeDone });
      }
      onRetry?.();
      // At random, so that a crowd does not come back together.
      await sleep(Math.min(attempt, 4) * (300 + 600 * Math.random()));
    }
  }
}
