// Keeps a page current while it is looked at: `data-poll` every so many milliseconds, and `data-live` on a notification.

import { call, sleep } from "./api.js";
import { leave } from "./forms.js";
import { find, markStale, on, toast } from "./page.js";
import { refresh } from "./refresh.js";
import { isSignedIn } from "./session.js";
import { isOn, isSecondTap, setPressed } from "./toggle.js";

const RECONNECT_MS = 15_000;

let isPressing = false;
addEventListener("pointerdown", () => (isPressing = true));
for (const type of ["pointerup", "pointercancel", "blur"]) addEventListener(type, () => (isPressing = false));

/**
 * Nothing is taken from under a finger, a selection or a command that is under way.
 * @param {Element} region
 */
function isFree(region) {
  const selection = getSelection();
  const isSelected = selection && !selection.isCollapsed && region.contains(selection.anchorNode);
  const isInUse = region.querySelector("[aria-busy=true]");
  return (
    !document.hidden &&
    !isPressing &&
    !isSelected &&
    !isInUse &&
    !document.querySelector("[data-pause][aria-pressed=true]")
  );
}

/** @param {string} selector */
async function update(selector) {
  // An answer that was asked for before the visitor's last command would undo it on the page.
  const before = document.cookie;
  const ids = [...document.querySelectorAll(selector)].filter(isFree).map((region) => region.id);
  try {
    if (ids.length > 0) await refresh(ids, (region) => isFree(region) && document.cookie === before);
  } catch {
    markStale(document.getElementById(ids.at(-1) ?? ""), true);
  }
}

async function poll() {
  for (;;) {
    await sleep(Number(document.querySelector("[data-poll]")?.getAttribute("data-poll") ?? 1000));
    await update("[data-poll]");
  }
}

/** @type {EventSource | undefined} */
let stream;

/** A hidden page gives its connection back, as a browser has only six for a site. */
function listen() {
  stream?.close();
  if (document.hidden) return;
  const own = (stream = new EventSource("/v1/me/notifications/stream"));
  own.addEventListener("unread", ({ data }) => {
    const { unread } = JSON.parse(data);
    Object.assign(find("#unread", HTMLElement), { hidden: unread === 0, textContent: unread > 99 ? "99+" : unread });
  });
  // A turn on a waiting list must not be missed because it came before the stream was open.
  own.addEventListener("open", () => document.querySelector("#entry[data-open]") && update("[data-live]"));
  own.addEventListener("notification", ({ data }) => {
    toast(JSON.parse(data).text);
    update("[data-live]");
  });
  own.addEventListener("error", () => {
    // The browser itself connects again, unless it was refused.
    if (own.readyState === EventSource.CLOSED) setTimeout(() => stream === own && listen(), RECONNECT_MS);
  });
}

poll();
if (isSignedIn()) {
  listen();
  document.addEventListener("visibilitychange", () => {
    listen();
    update("[data-live]");
  });
}

on("click", "[data-pause]", (button) => isSecondTap(button) || setPressed(button, !isOn(button)));
on("click", "a[data-read]", async (link, event) => {
  const opensHere = !event.ctrlKey && !event.metaKey && !event.shiftKey;
  if (opensHere) event.preventDefault();
  // It is worth following even if it stays unread.
  await call("PUT", `/v1/me/notifications/${link.dataset.read}/read`).catch(() => {});
  if (opensHere) leave(link.getAttribute("href") ?? "/");
});
