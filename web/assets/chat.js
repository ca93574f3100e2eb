// Asks the guide, and shows its answer as it is written.

import { send, sleep } from "./api.js";
import { markTyped } from "./drafts.js";
import { act, leave } from "./forms.js";
import { locate } from "./locate.js";
import { find, isComposing, make, on } from "./page.js";
import { refresh } from "./refresh.js";
import { t } from "./words.js";

const RECONNECT_MS = 3000;
const NEEDS_POSITION =
  /\b(near(by|est| me| here)|closest|around (me|here)|from here|get to)\b|附近|周[边邊围圍]|[离離]我|怎[么麼]去/i;

const { chat: shownChat, tools = "{}" } = find("#guide", HTMLElement).dataset;
/** @type {Record<string, string>} */
const toolNames = JSON.parse(tools);
let chat = shownChat;
/** @type {EventSource | undefined} */
let stream;
/** @type {{text: string, position: {lat: number, lon: number} | void} | undefined} */
let located;

/** The server writes the finished answer, with its sources as links. */
async function showThread() {
  stream?.close();
  await refresh(["thread"]);
  find("#thread", HTMLElement).lastElementChild?.scrollIntoView({ block: "nearest" });
  follow();
}

/** @param {number} afterMs */
async function settle(afterMs) {
  stream?.close();
  await sleep(afterMs);
  await showThread().catch(() => settle(RECONNECT_MS));
}

function follow() {
  const turn = document.getElementById("turn");
  if (!turn) return;
  const [steps, text, state] = [".steps", ".prose", "[data-state]"].map((part) => find(part, HTMLElement, turn));
  for (const part of [steps, text]) part.replaceChildren();
  const own = (stream = new EventSource(`/v1/chats/${chat}/stream`));
  own.addEventListener("status", ({ data }) => {
    const status = JSON.parse(data);
    if (status.state === "tool") steps.append(make("li", { textContent: toolNames[status.name] ?? status.name }));
    if (status.state === "restarted") text.replaceChildren();
    state.textContent = t("Thinking", "正在思考");
  });
  own.addEventListener("delta", ({ data }) => {
    const isAtEnd = turn.getBoundingClientRect().bottom < innerHeight;
    text.append(JSON.parse(data).text);
    state.textContent = t("Writing", "正在回答");
    if (isAtEnd) turn.scrollIntoView({ block: "nearest" });
  });
  // The stream can be a moment ahead of the list of messages.
  own.addEventListener("done", () => settle(150));
  own.addEventListener("error", (event) => {
    state.textContent = t("The connection was lost. Trying again", "连接中断，正在重连");
    if ("data" in event || own.readyState === EventSource.CLOSED) settle(RECONNECT_MS);
  });
}

/** @param {string} text */
async function ask(text) {
  if (!text.trim()) return;
  chat ??= (await send("POST", "/v1/chats", {})).id;
  // A question that is sent again keeps its position, so that it counts as the same request.
  if (located?.text !== text) located = { text, position: NEEDS_POSITION.test(text) ? await locate() : undefined };
  await send("POST", `/v1/chats/${chat}/messages`, { text, ...located.position });
  located = undefined;
  // Only what was sent is taken out of the box. The asker may have typed on meanwhile.
  const field = find("#ask textarea", HTMLTextAreaElement);
  if (field.value.startsWith(text)) field.value = field.value.slice(text.length).trimStart();
  markTyped(find("#ask", HTMLFormElement));
  if (shownChat && !location.search.includes("before=")) settle(0);
  else await leave(`/guide/${chat}`);
}

on("submit", "#ask", (form) => act(form, () => ask(find("textarea", HTMLTextAreaElement, form).value)));
on("keydown", "#ask textarea", (_, event) => {
  if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return;
  event.preventDefault();
  find("#ask", HTMLFormElement).requestSubmit();
});
on("click", "[data-example]", (button) => {
  const form = find("#ask", HTMLFormElement);
  const example = button.textContent ?? "";
  // The box keeps it while its asker signs in, unless they have typed something else.
  find("textarea", HTMLTextAreaElement, form).value ||= example;
  markTyped(form);
  act(form, () => ask(example));
});

if (shownChat) find("#thread", HTMLElement).lastElementChild?.scrollIntoView({ block: "nearest" });
follow();
