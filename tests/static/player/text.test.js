import assert from "node:assert/strict";
import test from "node:test";
import { formatBytes, plain } from "../../../static/player/text.js";

test("bytes have decimal units and three digits", () => {
  assert.deepEqual([0, 999, 1000, 1536, 80_000, 999_600, 2 ** 30].map(formatBytes), [
    "0 B",
    "999 B",
    "1 KB",
    "1.54 KB",
    "80 KB",
    "1 MB",
    "1.07 GB",
  ]);
});

test("stars inside code are not emphasis", () => {
  assert.equal(plain("`x ** 2` and `y ** 2` **copy `a ** b`**"), "x ** 2 and y ** 2 copy a ** b");
  assert.equal(plain("a lone ` or ** stays"), "a lone ` or ** stays");
});
