// The one object that is selected in a program's editor and in all its views.

/** @returns {import("../views/view.js").Selection} */
export function createSelection() {
  /** @type {string | null} */
  let selected = null;
  /** @type {Set<(id: string | null) => void>} */
  const listeners = new Set();
  return {
    get: () => selected,
    set(id) {
      if (id === selected) return;
      selected = id;
      for (const listener of [...listeners]) listener(id);
    },
    subscribe(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
}
