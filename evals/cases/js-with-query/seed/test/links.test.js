const assert = require("node:assert/strict");
const test = require("node:test");
const { join } = require("../links");

test("slashes are not doubled", () => {
  assert.deepEqual(join("/shop/", "/cart"), "/shop/cart");
});
