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

/**
 * Returns the key for a command. A POST is the only command that does harm when it is carried out twice, so its key is
 * kept in the tab until its outcome is known, also over a reload. There is one such key for each path.
 * @param {string} method
 * @param {string} path
 * @param {unknown} body
 */
function keyFor(method, path, body) {
  // After something is deleted, the command that made it is meant to make it again.
  if (method === "DELETE") forgetKey(path.replace(/\/[^/]*$/, ""));
  if (method !== "POST" || body instanceof Blob) return { key: newKey(), isRepeat: false };
  const request = JSON.stringify(body, (name, value) =>
    /password|^(totp|token|ticket)$/.test(name) ? undefined : value,
  );
  const kept = JSON.parse(sessionStorage.getItem(`undecided ${path}`) ?? "null");
  const isRepeat = kept !== null && kept.request === request;
  const key = isRepeat ? String(kept.key) : newKey();
  sessionStorage.setItem(`undecided ${path}`, JSON.stringify({ request, key }));
  return { key, isRepeat };
}

/** @param {string} path */
const forgetKey = (path) => sessionStorage.removeItem(`undecided ${path}`);

/**
 * Gives a command, and repeats it with the same key while its outcome is not known. So does the visitor who gives
 * it again after that.
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 * @param {{key?: string, version?: string, attempts?: number, onRetry?: () => void}} [options]
 * @returns {Promise<any>}
 */
export async function send(method, path, body, { key: ownKey, version, attempts = 3, onRetry } = {}) {
  const { key, isRepeat } = ownKey ? { key: ownKey, isRepeat: false } : keyFor(method, path, body);
  let mayBeDone = isRepeat;
  let isOpen = false;
  try {
    for (let attempt = 1; ; attempt += 1) {
      try {
        return await call(method, path, { body, key, version });
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
        mayBeDone ||= error.isUndecided && error.code !== "busy";
        // A rate limit refuses before the key is looked up, so it says nothing about an earlier attempt.
        if (!error.isUndecided && !(mayBeDone && error.status === 429)) throw error;
        if (attempt >= attempts) {
          isOpen = mayBeDone;
          throw Object.assign(error, { mayBeDone });
        }
        onRetry?.();
        // At random, so that a crowd does not come back together.
        await sleep(Math.min(attempt, 4) * (300 + 600 * Math.random()));
      }
    }
  } finally {
    if (method === "POST" && !isOpen) forgetKey(path);
  }
}
