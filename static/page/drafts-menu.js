// The menu of drafts kept in this browser.

import { fill, html } from "../player/dom.js";
import { icon } from "../player/icons.js";
import { t } from "../player/text.js";

/** @import { Draft } from "./drafts.js" */

/** @param {string} code */
function tellingLine(code) {
  const lines = code.split("\n").map((line) => line.trim());
  return lines.find((line) => line && !/^(import|from) /.test(line)) ?? lines[0];
}

/**
 * @param {() => Draft[]} list
 * @param {(draft: Draft) => void} open
 */
export function draftsMenu(list, open) {
  const items = html("div", { class: "menu-items drafts" });
  /** @param {Draft} draft */
  const item = (draft) => {
    const when = new Date(draft.time).toLocaleString(document.documentElement.lang, {
      dateStyle: "medium",
      timeStyle: "short",
    });
    const name = html("code", {}, tellingLine(draft.codes[0]));
    return html("button", { onclick: () => open(draft) }, name, html("small", {}, when));
  };
  const summary = html("summary", { class: "button small quiet" }, t("page.draft.menu"), icon("down"));
  summary.onclick = () => fill(items, list().map(item));
  return html("details", { class: "menu" }, summary, items);
}
