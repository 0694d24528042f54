// Takes the program out of a notebook, as app/program_files.py does. It is done here because a notebook's outputs can
// run to megabytes, and need not leave the reader's machine.

/** @typedef {{ cell_type: string, source?: string | string[] }} Cell */

/**
 * @param {string} json
 * @returns {{ code: string, language: string } | null} null if it is not a notebook
 */
export function readNotebook(json) {
  try {
    /** @type {{ cells: Cell[], metadata?: { kernelspec?: { language?: string } } }} */
    const { cells, metadata } = JSON.parse(json);
    const code = cells.flatMap((cell, index) => {
      const source = [cell.source].flat().join("").trimEnd();
      return cell.cell_type === "code" && source ? [`# %% [cell ${index + 1}]\n${source}\n`] : [];
    });
    return { code: code.join("\n"), language: metadata?.kernelspec?.language ?? "python" };
  } catch {
    return null;
  }
}
