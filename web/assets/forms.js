// Forms and buttons that give a command. What each does is written in its attributes:
//
//   data-send="METHOD /path"  The command. A form's fields are its body, except those that the path names in braces.
//   data-body                 A button's body, or further fields of a form's body, as JSON.
//   data-version              The version of what a form edits. If that is outdated, both values are shown.
//   data-whole                An edit sends all its fields, and not only those that were changed.
//   data-confirm              A question to ask first. A field's name in braces stands for its value.
//   data-check                The id of an element with a `data-amount` that the decision rests on. If the server has
//                             another amount by now, the page is refreshed and nothing is sent.
//   data-object               Inside a form: its fields are sent as one object. See `valuesOf`.
//   data-anyone               It needs no session.
//   data-wrong-credentials    What to say to that refusal, if the visitor has typed no credentials.
//   data-done                 What to say afterwards.
//   data-then                 `remove` its item, `stay`, or go to a path, with the answer's fields in braces.
//                             Unless it stays or goes, the page is refreshed.
//   data-reveal               A field of the answer that is a secret, to show once in a dialog.
//   data-go                   Go to a path as it stands, with a full load.
//   data-forget               It ends the session, so all drafts are discarded.
//   data-upload="METHOD /path"  On a file field: the file is the body.
//   data-fill="selector"      On a button: puts its `data-value` into that field.

import { Problem, send, sleep } from "./api.js";
import { reconcile } from "./conflict.js";
import { discardDraft } from "./drafts.js";
import { find, make, on, toast } from "./page.js";
import { catchUp, load } from "./refresh.js";
import { isSignedIn, signIn } from "./session.js";
import { money, valuesOf } from "./values.js";
import { inWords, reasonInWords, t } from "./words.js";

/**
 * What was pressed stays busy and unchanged for at least this long. So the second tap of a double tap cannot land on
 * the opposite command, or on the next item of a list.
 */
export const DOUBLE_TAP_MS = 600;
const CARRIED = "plaza-toast";

/**
 * Adds a link to the page where the visitor can remove the cause of a refusal, if there is one.
 * @param {HTMLElement} note
 * @param {Problem} problem
 */
export function offerRemedy(note, problem) {
  if (problem.code === "phone_required")
    note.append(" ", make("a", { href: "/me/security", textContent: t("Add one", "去绑定") }));
}

/**
 * Finds the field or the group of fields that the API names, such as `title`, `rules[2]` or `repeat.at`.
 * @param {Element} form
 * @param {string} path
 */
function fieldAt(form, path) {
  const [first, second = ""] = path.split(/[.[]/).map((name) => CSS.escape(name));
  const group = form.querySelector(`[data-object="${first}"]`);
  if (!group) return form.querySelector(`[name="${first}"]`);
  return group.querySelector(`[name="${second}"]`) ?? group;
}

/**
 * @param {HTMLElement} source
 * @param {Problem} problem
 */
function explain(source, problem) {
  const form = source.closest("form:not([method=dialog])");
  const mistake = problem.body.errors?.[0];
  const field = mistake && form && fieldAt(form, mistake.field);
  const caption = field?.closest(field.matches("[data-kind=member]") ? "fieldset" : "label");
  const label = field?.getAttribute("data-label") ?? caption?.querySelector("legend, span")?.textContent;
  const text = mistake
    ? [label ?? (mistake.field === "file" ? t("File", "文件") : mistake.field), reasonInWords(mistake.detail)].join(
        t(": ", "："),
      )
    : (problem.code === "wrong_credentials" && source.dataset.wrongCredentials) || inWords(problem);
  if (!form?.isConnected) return toast(text);
  const note = make("p", { className: "problem", id: "problem", role: "alert", textContent: text });
  offerRemedy(note, problem);
  const conflict = form.querySelector(".conflict");
  if (conflict && !field) conflict.before(note);
  else (caption ?? form).append(note);
  if (field instanceof HTMLElement) {
    field.closest("details")?.setAttribute("open", "");
    field.setAttribute("aria-invalid", "true");
    field.focus();
  }
  note.scrollIntoView({ block: conflict ? "center" : "nearest" });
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
    else if (error.code === "recent_sign_in_required") signIn({ again: true });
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
 * Refuses if the server now has another amount than an element shows.
 * @param {string} id
 */
async function checkUnchanged(id) {
  const shown = document.getElementById(id)?.dataset.amount;
  const page = await load(location.href);
  if (page.getElementById(id)?.dataset.amount !== shown) throw new Problem(409, { code: "page_outdated" });
}

/**
 * Puts a form's values into a question, with each amount written as money.
 * @param {string} question
 * @param {HTMLFormElement} form
 * @param {Record<string, any>} values
 */
const fillIn = (question, form, values) =>
  question.replace(/\{(\w+)\}/g, (_, name) =>
    fieldAt(form, name)?.matches("[data-kind=money], [data-kind=signed]") ? money(values[name], form) : values[name],
  );

/**
 * Sends an element's command.
 * @param {HTMLElement} source
 * @param {Record<string, any>} [more] Further fields of its body.
 * @returns {Promise<any>} The answer, or `undefined` if the visitor has thought better of it.
 */
async function give(source, more) {
  const { send: command = "", body: fixed, confirm: question, check, version } = source.dataset;
  const [method, route] = command.split(" ");
  const form = source instanceof HTMLFormElement ? source : undefined;
  const isEdit = method === "PATCH" && !("whole" in source.dataset);
  const body = form ? { ...JSON.parse(fixed ?? "{}"), ...valuesOf(form, isEdit), ...more } : fixed && JSON.parse(fixed);
  const path = route.replace(/\{(\w+)\}/g, (_, name) => {
    const value = body[name];
    delete body[name];
    return encodeURIComponent(value);
  });
  if (question && !confirm(form ? fillIn(question, form, body) : question)) return;
  for (const note of source.querySelectorAll(".conflict")) note.remove();
  try {
    if (check) await checkUnchanged(check);
    // Without a session a key is not heeded, so nothing is repeated.
    const sending = send(method, path, body, { version, attempts: isSignedIn() ? 3 : 1 });
    return (await Promise.all([sending, sleep(DOUBLE_TAP_MS)]))[0];
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    if (error.status === 412 && form && (await reconcile(form))) return give(source, more);
    // A rule that refuses has often seen something that this page has not.
    const mayBeOutdated = error.mayBeDone || [404, 409].includes(error.status);
    if (mayBeOutdated && !source.closest("[data-anyone]")) await catchUp();
    throw error;
  }
}

/**
 * Sends an element's command, and shows its outcome. Once the command has succeeded, nothing here fails.
 * @param {HTMLElement} source
 * @param {Record<string, any>} [more] Further fields of its body.
 */
export async function submit(source, more) {
  // What was typed while the command is under way would be wiped by its success.
  const fields = /** @type {HTMLInputElement[]} */ ([...source.querySelectorAll(":is(input, textarea):read-write")]);
  for (const field of fields) field.readOnly = true;
  try {
    const answer = await give(source, more);
    if (answer) await showSuccess(source, answer);
  } finally {
    for (const field of fields) field.readOnly = false;
  }
}

/**
 * @param {HTMLElement} source
 * @param {any} answer
 */
async function showSuccess(source, answer) {
  const { send: command = "", then, go, reveal } = source.dataset;
  const done = answer.held ? t("It is waiting for a moderator", "已提交，等待审核") : source.dataset.done;
  if (reveal) showSecret([answer[reveal]].flat().join("\n"));
  discardDraft(source);
  delete source.dataset.typed;
  if ("forget" in source.dataset) sessionStorage.clear();
  if (go ?? then?.startsWith("/"))
    return leave(go ?? then?.replace(/\{(\w+)\}/g, (_, name) => answer[name]) ?? "/", done);
  toast(done);
  if (source instanceof HTMLFormElement && !command.startsWith("PATCH")) source.reset();
  if (then === "stay") return;
  if (then === "remove") source.closest("[data-item]")?.remove();
  const isShown = await catchUp(command.includes(" /v1/me") ? ["main", "me"] : ["main"]);
  if (!isShown && !done) toast(t("Done", "已完成"));
}

/** @param {string} secret */
function showSecret(secret) {
  const dialog = find("#reveal", HTMLDialogElement);
  find("code", HTMLElement, dialog).textContent = secret;
  find("[data-copy]", HTMLElement, dialog).dataset.copy = secret;
  dialog.showModal();
}

/** @param {HTMLInputElement} field */
async function upload(field) {
  const [method, path] = field.dataset.upload?.split(" ") ?? [];
  const file = field.files?.[0];
  field.value = "";
  if (!file) return;
  await send(method, path, file);
  await catchUp(["main", "me"]);
}

on("click", "[data-fill]", (button) => {
  const field = find(button.dataset.fill ?? "", HTMLInputElement);
  field.value = button.dataset.value ?? "";
  field.dispatchEvent(new Event("input", { bubbles: true }));
});
on("submit", "form[method=post]", (_, event) => event.preventDefault());
on("submit", "form[data-send]:not([data-compose], [data-void])", (form) => act(form, () => submit(form)));
on("click", "button[data-send]", (button) => act(button, () => submit(button)));
on("change", "input[data-upload]", (field) =>
  act(field.closest("label") ?? field, () => upload(/** @type {HTMLInputElement} */ (field))),
);

toast(sessionStorage.getItem(CARRIED) ?? undefined);
sessionStorage.removeItem(CARRIED);
