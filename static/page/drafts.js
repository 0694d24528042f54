// Keeps what the reader types in this browser. A draft is only ever overwritten by further edits to that same draft.

/** @typedef {{ key: string, codes: string[], time: number }} Draft */

const PREFIX = "stridescope.draft.v1.";
const MAX_DRAFTS = 50;

/** @param {() => Storage} storage reaching it throws where the browser forbids storage */
export function createDrafts(storage) {
  /** @type {Draft | null} The one being edited, as this tab last saw it. */
  let current = null;

  /**
   * @param {string} key
   * @returns {Draft | null}
   */
  function read(key) {
    try {
      const { codes, time } = JSON.parse(storage().getItem(key) ?? "");
      return codes.length && codes.every((/** @type {unknown} */ code) => typeof code === "string")
        ? { key, codes, time }
        : null;
    } catch {
      return null;
    }
  }

  /** The newest first. */
  function list() {
    try {
      const keys = Object.keys(storage()).filter((key) => key.startsWith(PREFIX));
      return keys.flatMap((key) => read(key) ?? []).sort((a, b) => b.time - a.time);
    } catch {
      return [];
    }
  }

  /** @type {(a: string[], b: string[]) => boolean} */
  const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

  return {
    list,

    /**
     * Other programs are now on show. If they are a draft, edits go on to it; if not, an edit begins a new one.
     * @param {string[]} codes
     * @returns {boolean} whether they are a draft
     */
    switchTo(codes) {
      current = list().find((draft) => same(draft.codes, codes)) ?? null;
      return current !== null;
    },

    /**
     * @param {string[]} codes
     * @returns {boolean} false if the browser would not store it
     */
    save(codes) {
      if (codes.every((code) => !code.trim())) {
        // Clearing the editor is how a new program begins, so the last one is kept.
        current = null;
        return true;
      }
      // Another tab may have changed this draft since; then both versions are kept.
      const key = current && same(read(current.key)?.codes ?? [], current.codes) ? current.key : null;
      const time = Date.now();
      current = { key: key ?? `${PREFIX}${time}.${Math.random()}`, codes, time };
      try {
        if (!key) for (const old of list().slice(MAX_DRAFTS - 1)) storage().removeItem(old.key);
        storage().setItem(current.key, JSON.stringify({ codes, time }));
        return true;
      } catch {
        return false;
      }
    },
  };
}
