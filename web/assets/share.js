// Shares a place, a voucher or a post: by a short link of one's own, or signed out by its address.

import { call, send } from "./api.js";
import { act } from "./forms.js";
import { find, isSignedIn, on } from "./page.js";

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
  find("input", HTMLInputElement, dialog).value = url;
  find("[data-copy]", HTMLElement, dialog).dataset.copy = url;
  // It fails when the visitor thinks better of it.
  const onclick = () => navigator.share({ title: document.title, url }).catch(() => {});
  Object.assign(find("[data-send-on]", HTMLElement, dialog), { hidden: !("share" in navigator), onclick });
  dialog.showModal();
}

on("click", "[data-share]", (button) => {
  if (!isSignedIn()) return open();
  return act(button, async () => {
    const mine = await call("GET", `/v1/links?q=${button.dataset.id}`);
    link = mine.items.find((/** @type {{status: string}} */ it) => it.status === "active");
    link ??= await send("POST", "/v1/links", { [`${button.dataset.share}_id`]: button.dataset.id });
    open();
  });
});
