// The buttons beside a number, which make it one less or one more.

import { find, on } from "./page.js";

on("click", "[data-step]", (button) => {
  const field = find("input", HTMLInputElement, button.parentElement ?? document);
  if (field.readOnly) return;
  const wanted = Math.round(Number(field.value)) + Number(button.dataset.step);
  field.value = String(Math.min(Math.max(wanted, Number(field.min)), Number(field.max)));
  field.dispatchEvent(new Event("input", { bubbles: true }));
});
