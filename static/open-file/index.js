// Opens a Python file, a notebook or a saved trace that was dropped on the page or chosen.

/** @import { Page } from "../page/add-on.js" */

import { t } from "../player/text.js";
import { readNotebook } from "./notebook.js";

const MAX_JSON_BYTES = 100e6;
const MAX_PROGRAM_BYTES = 1e6;

/**
 * @param {Page} page
 * @param {File} file
 */
export async function open(page, file) {
  const { name, size } = file;
  /** @type {(problem: string, values?: Record<string, string | number>) => void} */
  const refuse = (problem, values) => page.notify(t(`lessons.files.${problem}`, { name, ...values }));

  const isTrace = /\.json$/i.test(name);
  const isNotebook = /\.ipynb(\.|$)/i.test(name);
  const limit = isTrace || isNotebook ? MAX_JSON_BYTES : MAX_PROGRAM_BYTES;
  if (size > limit) return refuse("too_large", { size, limit });

  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
  } catch (error) {
    return refuse(error instanceof TypeError ? "not_utf8" : "unreadable");
  }
  if (text.includes("\0")) return refuse("not_utf8");
  if (isTrace && !isNotebook) return page.openTrace(text);

  const program = isNotebook && text.trim() ? readNotebook(text) : { code: text, language: "python" };
  if (!program) return refuse("not_notebook");
  if (!/^python/i.test(program.language)) return refuse("not_python", { language: program.language });
  if (!program.code.trim()) return refuse("no_code");
  await page.load(program.code, { title: name });
}
