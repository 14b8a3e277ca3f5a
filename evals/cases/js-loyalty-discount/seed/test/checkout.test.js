const assert = require("node:assert/strict");
const test = require("node:test");
const { total } = require("../checkout");

test("lines add up", () => {
  assert.deepEqual(total([{ price: 250, count: 2 }], { orders: 0, yearsActive: 0 }), 500);
});
