// The visitor's entry in a sale's draw or waiting list.

import { Problem, send, sleep } from "./api.js";
import { DOUBLE_TAP_MS, act } from "./forms.js";
import { find, on, write } from "./page.js";
import { catchUp } from "./refresh.js";
import { t } from "./words.js";

/** @type {string | undefined} The round and the state of the draw that the entry on the page belongs to. */
let shownTurn;

/** @param {import("./phase.js").Voucher} voucher */
function showCrowd({ waiting, draw }) {
  const crowd = find("#crowd", HTMLElement);
  const count = waiting.toLocaleString("en");
  const entered = t(`Entries so far: ${count}`, `已有 ${count} 人报名`);
  crowd.hidden = waiting === 0;
  write(crowd, draw && !draw.drawn ? entered : t(`On the waiting list: ${count}`, `${count} 人正在候补`));
}

/**
 * Shows the button of the present phase. Only a visitor with an open entry asks the server again, and only when a draw,
 * a new round or the end of the sale has decided that entry. So selling out does not make a whole crowd load the page.
 * @param {import("./phase.js").Voucher} voucher
 * @param {string} phase
 */
export function showEntry(voucher, phase) {
  showCrowd(voucher);
  for (const button of document.querySelectorAll("#entry [data-phase]"))
    button.toggleAttribute("hidden", button.getAttribute("data-phase") !== phase);
  const turn = JSON.stringify([voucher.draw?.drawn, voucher.round?.opens_at, ["ended", "closed"].includes(phase)]);
  if (shownTurn && shownTurn !== turn && document.querySelector("#entry[data-open]")) catchUp(["entry", "held"]);
  shownTurn = turn;
}

on("click", "[data-entry]", (button) =>
  act(button, async () => {
    const { entry: method = "PUT", confirm: question } = button.dataset;
    if (question && !confirm(question)) return;
    const path = `/v1/vouchers/${find("#sale", HTMLElement).dataset.id}/entry`;
    try {
      await Promise.all([send(method, path), sleep(DOUBLE_TAP_MS)]);
    } catch (error) {
      if (error instanceof Problem && (error.mayBeDone || error.code === "limit_reached"))
        await catchUp(["entry", "held"]);
      throw error;
    }
    await catchUp(["entry", "held"]);
  }),
);
