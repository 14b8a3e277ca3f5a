const assert = require("node:assert/strict");
const test = require("node:test");
const { total } = require("../checkout");

test("what the meeting decided", () => {
  const lines = [{ price: 1000, count: 1 }];
  assert.deepEqual([11, 12].map((orders) => total(lines, { orders, yearsActive: 0 })), [1000, 930]);
});
