// Shares a place, a voucher or a post: by a short link of one's own, or signed out by its address.

import { call, send } from "./api.js";
import { act } from "./forms.js";
import { find, on } from "./page.js";
import { isSignedIn } from "./session.js";

const dialog = find("#share", HTMLDialogElement);
/** @type {{id: string, short_url: string} | undefined} */
let link;

function open() {
  const url = link?.short_url ?? location.origin + location.pathname;
  const [qr, statistics] = [find("img", HTMLImageElement, dialog), find("a", HTMLAnchorElement, dialog)];
  if (link) {
    Object.assign(qr, { src: `/v1/links/${link.id}/qr`, hidden: false });
    Object.assign(statistics, { href: `/links/${link.id}`, hidden: false });
  }
  find("input", HTMLInputElement, dialog).value = decodeURI(url);
  find("[data-copy]", HTMLElement, dialog).dataset.copy = url;
  // It fails when the visitor thinks better of it.
  const onclick = () => navigator.share({ title: document.title, url }).catch(() => {});
  Object.assign(find("[data-send-on]", HTMLElement, dialog), { hidden: !("share" in navigator), onclick });
  dialog.showModal();
}

/**
 * Tells whether a link is one that Share would make: it leads to exactly this page, and has no limit or purpose of its own.
 * @param {Record<string, any>} candidate
 * @param {string} path
 */
function isPlain(candidate, path) {
  const { status, url, max_clicks: maxClicks, expires_at: expiresAt, tags } = candidate;
  const isForPage = url === document.documentElement.dataset.publicUrl + path;
  return isForPage && status === "active" && !maxClicks && !expiresAt && tags.length === 0;
}

on("click", "[data-share]", (button) => {
  if (!isSignedIn()) return open();
  return act(button, async () => {
    const { share: kind, id } = button.dataset;
    const mine = await call("GET", `/v1/links?q=${id}&limit=100`);
    link = mine.items.find((/** @type {Record<string, any>} */ it) => isPlain(it, `/${kind}s/${id}`));
    link ??= await send("POST", "/v1/links", { [`${kind}_id`]: id });
    open();
  });
});
