// Forms and buttons that give a command. What each does is written in its attributes:
//
//   data-send="METHOD /path"  The command. A form's fields are its body, except those that the path names in braces.
//   data-body                 A button's body, as JSON.
//   data-confirm              A question to ask first.
//   data-anyone               It needs no session.
//   data-done                 What to say afterwards.
//   data-then                 `remove` its item, `stay`, or go to a path, with the answer's fields in braces.
//                             Without it, the page is refreshed.
//   data-go                   Go to a path as it stands, with a full load.
//   data-toggle="/path"       PUT or DELETE by `aria-pressed`.
//   data-upload="METHOD /path"  On a file field: the file is the body.

import { Problem, send } from "./api.js";
import { isSignedIn, make, on, refresh, signIn, toast } from "./page.js";
import { valuesOf } from "./values.js";
import { inWords, reasonInWords, t } from "./words.js";

const CARRIED = "plaza-toast";

/**
 * @param {HTMLElement} source
 * @param {Problem} problem
 */
function explain(source, problem) {
  const form = source.closest("form:not([method=dialog])");
  const mistake = problem.body.errors?.[0];
  const field = mistake && form?.querySelector(`[name="${CSS.escape(mistake.field.replace(/[.[].*/, ""))}"]`);
  const label = field?.closest("label")?.querySelector("span")?.textContent;
  const text = mistake
    ? [label ?? (mistake.field === "file" ? t("File", "文件") : mistake.field), reasonInWords(mistake.detail)].join(
        t(": ", "："),
      )
    : inWords(problem);
  if (!form) return toast(text);
  const note = make("p", { className: "problem", id: "problem", role: "alert", textContent: text });
  (field?.closest("label") ?? form).append(note);
  if (field instanceof HTMLElement) {
    field.closest("details")?.setAttribute("open", "");
    field.setAttribute("aria-invalid", "true");
    field.focus();
  }
  note.scrollIntoView({ block: "nearest" });
}

/**
 * Does some work for an element, once at a time, and shows that it is busy and what went wrong.
 * @param {HTMLElement} source
 * @param {() => Promise<unknown>} work
 */
export async function act(source, work) {
  if (source.matches("[aria-busy=true], [aria-disabled=true]")) return;
  if (!isSignedIn() && !source.closest("[data-anyone], [data-more]")) return signIn();
  document.getElementById("problem")?.remove();
  document.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
  source.setAttribute("aria-busy", "true");
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    if (error.code === "unauthorized") signIn();
    else explain(source, error);
  } finally {
    source.removeAttribute("aria-busy");
  }
}

/**
 * Never ends, so that what was pressed stays locked until the next page is there.
 * @param {string} address
 * @param {string} [said] On that page.
 */
export function leave(address, said) {
  if (said) sessionStorage.setItem(CARRIED, said);
  location.assign(address);
  return new Promise((resolve) => addEventListener("pageshow", resolve, { once: true }));
}

/**
 * @param {HTMLElement} source
 * @param {Record<string, any>} [more] Further fields of its body.
 */
export async function submit(source, more) {
  const { send: command = "", body: fixed, confirm: question, done, then, go } = source.dataset;
  const [method, route] = command.split(" ");
  const body =
    source instanceof HTMLFormElement
      ? { ...valuesOf(source, method === "PATCH"), ...more }
      : fixed && JSON.parse(fixed);
  const path = route.replace(/\{(\w+)\}/g, (_, name) => {
    const value = body[name];
    delete body[name];
    return encodeURIComponent(value);
  });
  if (question && !confirm(question)) return;
  // Without a session a key is not heeded, so nothing is repeated.
  const answer = await send(method, path, body, { attempts: isSignedIn() ? 3 : 1 }).catch(async (error) => {
    // A rule that refuses has often seen something that this page has not.
    if (error.status === 409 && !source.closest("form")) await refresh().catch(() => {});
    throw error;
  });
  if (go ?? then?.startsWith("/"))
    return leave(go ?? then?.replace(/\{(\w+)\}/g, (_, name) => answer[name]) ?? "/", done);
  toast(done);
  delete source.dataset.typed;
  if (then === "remove") return remove(source.closest("[data-item]"));
  if (source instanceof HTMLFormElement && method !== "PATCH") source.reset();
  if (then !== "stay") await Promise.all([refresh(), path.startsWith("/v1/me") && refresh("me")]);
}

/** @param {Element | null} item */
async function remove(item) {
  const neighbour = item?.nextElementSibling ?? item?.previousElementSibling;
  if (!neighbour) return refresh();
  /** @type {HTMLElement | null} */ (neighbour.querySelector("a, summary"))?.focus({ preventScroll: true });
  item?.remove();
}

/** @param {HTMLElement} button */
async function toggle(button) {
  const { toggle: path = "" } = button.dataset;
  const isOn = button.getAttribute("aria-pressed") !== "true";
  await send(isOn ? "PUT" : "DELETE", path);
  button.setAttribute("aria-pressed", String(isOn));
  const count = button.querySelector("[data-count]");
  if (count) count.textContent = String(Math.max(0, Number(count.textContent) + (isOn ? 1 : -1)));
}

/** @param {HTMLInputElement} field */
async function upload(field) {
  const [[method, path], file] = [field.dataset.upload?.split(" ") ?? [], field.files?.[0]];
  field.value = "";
  if (!file) return;
  await send(method, path, file);
  await Promise.all([refresh(), refresh("me")]);
}

on("input", "form[data-send] [name]", (field) => field.closest("form")?.setAttribute("data-typed", ""));
on("submit", "form[method=post]", (_, event) => event.preventDefault());
on("submit", "form[data-send]:not([data-compose], [data-void])", (form) => act(form, () => submit(form)));
on("click", "button[data-send]", (button) => act(button, () => submit(button)));
on("click", "button[data-toggle]", (button) => act(button, () => toggle(button)));
on("change", "input[data-upload]", (field) =>
  act(field.closest("label") ?? field, () => upload(/** @type {HTMLInputElement} */ (field))),
);

toast(sessionStorage.getItem(CARRIED) ?? undefined);
sessionStorage.removeItem(CARRIED);
