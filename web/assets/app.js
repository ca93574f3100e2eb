// What every page does.

import { act } from "./forms.js";
import "./live.js";
import { copy, on, showMore } from "./page.js";
import "./share.js";

on("click", "a[data-more]", (link, event) => {
  // The next refresh would take them away again, so there it leads to a page of its own.
  if (link.closest("[data-poll]")) return;
  event.preventDefault();
  act(link, () => showMore(/** @type {HTMLAnchorElement} */ (link)));
});
on("click", "[data-copy]", (button) => copy(button.dataset.copy ?? ""));

// On a phone, the tab that is chosen may lie beyond the edge.
for (const tab of document.querySelectorAll(".tabs [aria-current], .facets [aria-current]")) {
  const row = tab.parentElement;
  if (row) row.scrollLeft = tab.getBoundingClientRect().right - row.getBoundingClientRect().right + 48;
}
