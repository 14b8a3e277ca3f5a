const assert = require("node:assert/strict");
const test = require("node:test");
const { label } = require("../labels");

test("every site has its old code", () => {
  assert.deepEqual(["old-town", "airport", "university"].map((site) => label(site, 1)), ["M7B-1", "ZK2-1", "D9R-1"]);
});
