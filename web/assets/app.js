// What every page does.

import { act } from "./forms.js";
import "./live.js";
import { copy, on } from "./page.js";
import { restoreLists, showMore } from "./refresh.js";
import "./share.js";
import "./stepper.js";
import "./toggle.js";

on("click", "a[data-more]", (link, event) => {
  // Every refresh would load all its pages again, so there it leads to a page of its own.
  if (link.closest("[data-poll]")) return;
  event.preventDefault();
  act(link, () => showMore(link.dataset.more ?? ""));
});
on("click", "[data-copy]", (button) => copy(button.dataset.copy ?? ""));
// If this fails, the list is only shorter, and its link loads the rest.
restoreLists().catch(() => {});

// On a phone, the tab that is chosen may lie beyond the edge.
for (const tab of document.querySelectorAll(".tabs [aria-current], .facets [aria-current]")) {
  const row = tab.parentElement;
  if (row) row.scrollLeft = tab.getBoundingClientRect().right - row.getBoundingClientRect().right + 48;
}
