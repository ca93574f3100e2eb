// Asks for a code by text message.

import { call, sleep } from "./api.js";
import { act } from "./forms.js";
import { find, on, toast } from "./page.js";
import { t } from "./words.js";

const RESEND_AFTER_SECS = 60;

/** @param {HTMLElement} button */
async function rest(button) {
  const label = button.textContent;
  button.setAttribute("aria-disabled", "true");
  for (let left = RESEND_AFTER_SECS; left > 0; left -= 1) {
    button.textContent = t(`Send another in ${left} s`, `${left} 秒后可重发`);
    await sleep(1000);
  }
  button.removeAttribute("aria-disabled");
  button.textContent = label;
}

on("click", "#send-code", (button) =>
  act(button, async () => {
    const phone = find("[name=phone]", HTMLInputElement);
    if (!phone.reportValidity()) return;
    const sent = await call("POST", "/v1/auth/codes", { body: { phone: phone.value } });
    find("#accounts-only", HTMLElement).hidden = !sent.accounts_only;
    find("#new-numbers", HTMLElement).hidden = Boolean(sent.accounts_only);
    if (!sent.accounts_only) toast(t("The code is on its way", "验证码已发送"));
    find("[name=code]", HTMLInputElement).focus();
    rest(button);
  }),
);
