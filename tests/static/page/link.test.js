import assert from "node:assert/strict";
import test from "node:test";
import { deflateSync } from "node:zlib";
import fc from "fast-check";
import { decodeLink, encodeLink, LinkError, MAX_LINK_BYTES } from "../../../static/page/link.js";

const SETTINGS = { seed: 1, numRuns: 60 };
const plainRecord = (model, requiredKeys) => fc.record(model, { requiredKeys, noNullPrototype: true });
const program = plainRecord({ code: fc.string({ unit: "binary" }), title: fc.string(), collectAt: fc.nat() }, ["code"]);
const shared = plainRecord(
  {
    programs: fc.array(program, { minLength: 1, maxLength: 2 }),
    position: fc.nat(),
    tab: fc.constantFrom("layout", "autograd", "references"),
  },
  ["programs"],
);
const linkTo = (text) => `#v1.${deflateSync(text).toString("base64url")}`;

test("a link gives back what was shared", async () => {
  const property = fc.asyncProperty(shared, async (state) => {
    assert.deepEqual(await decodeLink(await encodeLink(state)), state);
  });
  await fc.assert(property, SETTINGS);
});

test("a link that is cut short is damaged", async () => {
  const property = fc.asyncProperty(shared, fc.nat(), async (state, cut) => {
    const link = await encodeLink(state);
    await assert.rejects(decodeLink(link.slice(0, 3 + (cut % (link.length - 3)))), { reason: "damaged" });
  });
  await fc.assert(property, SETTINGS);
});

test("a changed character never opens another program", async () => {
  const property = fc.asyncProperty(shared, fc.nat(), fc.constantFrom(..."Az09-_"), async (state, at, character) => {
    const link = [...(await encodeLink(state))];
    const outcome = await decodeLink(link.with(4 + (at % (link.length - 4)), character).join("")).catch(
      (error) => error,
    );
    if (!(outcome instanceof LinkError)) assert.deepEqual(outcome, state);
  });
  await fc.assert(property, SETTINGS);
});

test("well packed JSON of another form is damaged", async () => {
  const other = fc.oneof(
    fc.json(),
    fc.jsonValue().map((code) => JSON.stringify({ programs: [{ code: [code] }] })),
  );
  const property = fc.asyncProperty(other, (json) => assert.rejects(decodeLink(linkTo(json)), { reason: "damaged" }));
  await fc.assert(property, SETTINGS);
});

test("a link survives line wrapping and the full stop after it", async () => {
  const state = { programs: [{ code: "x = 1" }] };
  const link = await encodeLink(state);
  assert.deepEqual(await decodeLink(`${link.slice(0, 20)}%0A%20${link.slice(20)}).`), state);
});

test("unpacking stops at the limit", async () => {
  await assert.rejects(decodeLink(linkTo(" ".repeat(20 * MAX_LINK_BYTES))), { reason: "too_large" });
});

test("a later version is named as such, and other fragments are no links", async () => {
  await assert.rejects(decodeLink("#v2.abc"), { reason: "newer" });
  assert.equal(await decodeLink("#heading"), null);
  assert.equal(await decodeLink(""), null);
});
