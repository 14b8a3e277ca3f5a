const assert = require("node:assert/strict");
const test = require("node:test");
const { label } = require("../labels");

test("an unknown site is refused", () => {
  assert.throws(() => label("moon", 1), RangeError);
});
