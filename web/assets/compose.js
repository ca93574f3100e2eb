// Sends a form that has pictures, once they are uploaded.

import { act, submit } from "./forms.js";
import { on } from "./page.js";
import { finishUploads } from "./pictures.js";

/** @param {HTMLElement} form */
async function sendWithPictures(form) {
  // The author pressed the button expecting every picture to be part of it.
  if (!(await finishUploads(form))) return;
  // A post's text is sent as it was typed, even if it is empty.
  const text = form.querySelector("[name=body]");
  await submit(form, text instanceof HTMLTextAreaElement ? { body: text.value } : {});
}

on("submit", "[data-compose]", (form) => act(form, () => sendWithPictures(form)));
