const assert = require("node:assert/strict");
const test = require("node:test");
const { label } = require("../labels");

test("the harbour has its code", () => {
  assert.deepEqual(label("harbour", 17), "QX4-17");
});
