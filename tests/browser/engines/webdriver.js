// As much of a WebDriver client as the flows need. Clicks and keys are the browser's own, not a script's.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

export const KEYS = { enter: "\uE007", down: "\uE015", selectAll: "\uE009a\uE000" };
const ELEMENT = "element-6066-11e4-a52e-4f735466cecf";
const PATIENCE_MS = 20_000;

/** Repeats an attempt until it does not throw. */
export async function eventually(attempt) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(100);
    }
  }
}

/** Runs in the page. A form ignores a press while it is busy, so what is busy is not found yet. */
function findUsable(selector, text) {
  const isUsable = (element) => element.checkVisibility() && !element.closest("[aria-busy=true], :disabled");
  const hasText = (element) => !text || element.innerText.trim() === text;
  const found = [...document.querySelectorAll(selector)].find((element) => isUsable(element) && hasText(element));
  if (!found || document.readyState !== "complete") return null;
  found.scrollIntoView({ block: "center", behavior: "instant" });
  return found;
}

export async function startBrowser(driver) {
  const request = async (method, path, body) => {
    const signal = AbortSignal.timeout(3 * PATIENCE_MS);
    const response = await fetch(`${driver}${path}`, {
      method,
      signal,
      ...(method === "POST" && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body ?? {}) }),
    });
    const { value } = await response.json();
    if (!response.ok) throw new Error(`${value.error}: ${value.message}`);
    return value;
  };
  await eventually(() => request("GET", "/status"));
  const alwaysMatch = { unhandledPromptBehavior: "ignore" };
  const { sessionId, capabilities } = await request("POST", "/session", { capabilities: { alwaysMatch } });
  const call = (method, path, body) => request(method, `/session/${sessionId}${path}`, body);
  const run = (script, ...args) => call("POST", "/execute/sync", { script: `return (${script})(...arguments)`, args });
  const find = async (selector, text = "") => {
    const found = await run(findUsable, selector, text);
    assert(found, `Nothing usable matches ${selector} ${text}`);
    return `/element/${found[ELEMENT]}`;
  };
  const click = (selector, text) => eventually(async () => call("POST", `${await find(selector, text)}/click`));
  const type = (selector, text) => eventually(async () => call("POST", `${await find(selector)}/value`, { text }));

  return {
    version: `${capabilities.browserName} ${capabilities.browserVersion}`,
    call,
    run,
    click,
    type,
    press: (text) => click("button, a, summary", text),
    async fill(values) {
      for (const [name, value] of Object.entries(values)) {
        await type(`[name=${name}]`, KEYS.selectAll);
        await type(`[name=${name}]`, value);
      }
    },
    async upload(selector, path) {
      const field = await call("POST", "/element", { using: "css selector", value: selector });
      await call("POST", `/element/${field[ELEMENT]}/value`, { text: path });
    },
    /** Waits until something visible has the text, or matches the pattern, and returns all of its text. */
    see: (selector, wanted) =>
      eventually(async () => {
        const texts = await run(
          (selector) =>
            [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility()).map((e) => e.innerText),
          selector,
        );
        const found = texts.find((text) => (wanted instanceof RegExp ? wanted.test(text) : text.includes(wanted)));
        assert(found, `${selector} shows ${JSON.stringify(texts)}, not ${wanted}`);
        return found.trim();
      }),
    /** Answers a confirmation with "accept" or "dismiss", and returns its question. */
    async answer(how) {
      const question = await eventually(() => call("GET", "/alert/text"));
      await call("POST", `/alert/${how}`);
      return question;
    },
    stop: () => call("DELETE", ""),
  };
}
