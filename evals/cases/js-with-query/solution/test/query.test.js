const assert = require("node:assert/strict");
const test = require("node:test");
const { withQuery } = require("../links");

test("a parameter is replaced", () => {
  assert.deepEqual(withQuery("/shop?page=1#top", { page: 2 }), "/shop?page=2#top");
});
