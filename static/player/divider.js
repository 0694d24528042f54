// The bar between the program and the picture, moved by dragging or by the arrow keys.

import { html, set } from "./dom.js";
import { t } from "./text.js";

const [NARROWEST, WIDEST, KEY_STEP] = [20, 70, 3];

/** @param {HTMLElement} container takes the program's share of the width as `--source-width` */
export function createDivider(container) {
  const divider = html("div", {
    class: "divider",
    role: "separator",
    tabindex: 0,
    "aria-orientation": "vertical",
    "aria-label": t("page.divider"),
    "aria-valuemin": NARROWEST,
    "aria-valuemax": WIDEST,
    "aria-valuenow": 34,
  });

  /** @param {number} percent */
  function moveTo(percent) {
    const share = Math.max(NARROWEST, Math.min(WIDEST, percent));
    container.style.setProperty("--source-width", `${share}%`);
    set(divider, { "aria-valuenow": Math.round(share) });
  }

  divider.onpointerdown = (event) => {
    event.preventDefault();
    divider.setPointerCapture(event.pointerId);
  };
  divider.onpointermove = (event) => {
    if (divider.hasPointerCapture(event.pointerId)) moveTo((event.clientX / container.clientWidth) * 100);
  };
  divider.onkeydown = (event) => {
    if (event.key !== "ArrowLeft" && event.key !== "ArrowRight") return;
    event.preventDefault();
    moveTo(Number(divider.ariaValueNow) + (event.key === "ArrowLeft" ? -KEY_STEP : KEY_STEP));
  };
  return divider;
}
