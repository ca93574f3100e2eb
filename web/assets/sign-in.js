// Asks for a code by text message or by mail, and signs in, with a second step if the account has one.

import { Problem, call, send, sleep } from "./api.js";
import { act, leave } from "./forms.js";
import { find, on, toast } from "./page.js";
import { withProof } from "./proof.js";
import { valuesOf } from "./values.js";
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

on("click", "[data-send-code]", (button) =>
  act(button, async () => {
    const form = button.closest("form") ?? document;
    const contact = find(`[name=${button.dataset.sendCode}]`, HTMLInputElement, form);
    if (!contact.reportValidity()) return;
    const body = { [contact.name]: contact.value };
    const sent = await withProof((proof) => call("POST", "/v1/auth/codes", { body: { ...body, ...proof } }));
    find("[data-accounts-only]", HTMLElement, form).hidden = !sent.accounts_only;
    form.querySelector("#new-numbers")?.toggleAttribute("hidden", Boolean(sent.accounts_only));
    if (!sent.accounts_only) toast(t("The code is on its way", "验证码已发送"));
    find("[name=code]", HTMLInputElement, form).focus();
    rest(button);
  }),
);

/**
 * Puts the second step in the place of the first.
 * @param {HTMLFormElement} first
 * @param {string} ticket
 */
function askForSecondFactor(first, ticket) {
  const second = find("#second-step", HTMLFormElement);
  first.hidden = true;
  second.hidden = false;
  find("[name=ticket]", HTMLInputElement, second).value = ticket;
  find("[name=totp]", HTMLInputElement, second).focus();
}

/** @param {HTMLFormElement} form */
async function signIn(form) {
  try {
    const body = valuesOf(form);
    // Without a session a key is not heeded, so nothing is repeated.
    await withProof((proof) => send("POST", form.dataset.signIn ?? "", { ...body, ...proof }, { attempts: 1 }));
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    if (error.code === "totp_required") return askForSecondFactor(form, String(error.body.ticket));
    if (error.code === "wrong_credentials" && form.id === "second-step")
      return leave(location.href, t("That took too long. Start again.", "操作超时，请重新登录。"));
    throw error;
  }
  const versions = document.querySelector("[data-consent]")?.getAttribute("data-consent");
  // If this fails, the next page asks again.
  if (versions) await send("PUT", "/v1/me/consent", JSON.parse(versions)).catch(() => {});
  return leave(form.dataset.go ?? "/");
}

on("submit", "form[data-sign-in]", (form) => act(form, () => signIn(/** @type {HTMLFormElement} */ (form))));

const ready = document.querySelector("form[data-at-once]:valid");
if (ready instanceof HTMLFormElement) ready.requestSubmit();
