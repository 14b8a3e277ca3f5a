const assert = require("node:assert/strict");
const test = require("node:test");
const { withQuery } = require("../links");

test("falsy values are kept", () => {
  assert.deepEqual(withQuery("/a", { n: 0, on: false, q: "" }), "/a?n=0&on=false&q=");
});

test("arrays repeat and values are encoded", () => {
  assert.deepEqual(withQuery("/a?x=1", { tag: ["r&d", "b"] }), "/a?x=1&tag=r%26d&tag=b");
});

test("the last parameter takes the mark with it", () => {
  assert.deepEqual(withQuery("a?x=1&x=2#why?", { x: null }), "a#why?");
});
