import assert from "node:assert/strict";
import test from "node:test";
import { createDrafts } from "../../../static/page/drafts.js";

class MemoryStorage {
  getItem(key) {
    return this[key] ?? null;
  }
  setItem(key, value) {
    this[key] = value;
  }
  removeItem(key) {
    delete this[key];
  }
}

function twoTabs() {
  const storage = new MemoryStorage();
  return [createDrafts(() => storage), createDrafts(() => storage)];
}

const kept = (drafts) =>
  drafts
    .list()
    .flatMap((draft) => draft.codes)
    .sort();

test("edits go to one draft, and an edit of another program begins another", () => {
  const [drafts] = twoTabs();
  drafts.save(["mi"]);
  drafts.save(["mine"]);
  assert.equal(drafts.switchTo(["lesson"]), false);
  assert.deepEqual(kept(drafts), ["mine"]);
  drafts.save(["lesson, changed"]);
  assert.deepEqual(kept(drafts), ["lesson, changed", "mine"]);
});

test("two tabs on one draft do not overwrite each other", () => {
  const [first, second] = twoTabs();
  first.save(["x"]);
  assert.equal(second.switchTo(["x"]), true);
  first.save(["x, first"]);
  second.save(["x, second"]);
  assert.deepEqual(kept(first), ["x, first", "x, second"]);
});

test("clearing the editor keeps what was there", () => {
  const [drafts] = twoTabs();
  for (const code of ["old", "", "new"]) drafts.save([code]);
  assert.deepEqual(kept(drafts), ["new", "old"]);
});

test("storage that is forbidden is reported, not thrown", () => {
  const drafts = createDrafts(() => {
    throw new Error("denied");
  });
  assert.deepEqual([drafts.list(), drafts.save(["x"])], [[], false]);
});
