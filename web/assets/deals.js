// Shows the deals that are nearest to the visitor first.

import { locate } from "./locate.js";
import { on, toast } from "./page.js";
import { t } from "./words.js";

on("click", "[data-near-me]", async (button) => {
  button.setAttribute("aria-busy", "true");
  const position = await locate();
  button.removeAttribute("aria-busy");
  if (!position)
    return toast(t("Your location is not known. Allow it for this site.", "无法获取你的位置，请允许本站定位。"));
  const query = new URLSearchParams(location.search);
  query.set("lat", String(position.lat));
  query.set("lon", String(position.lon));
  query.delete("sort");
  query.delete("cursor");
  location.assign(`/vouchers?${query}`);
});
