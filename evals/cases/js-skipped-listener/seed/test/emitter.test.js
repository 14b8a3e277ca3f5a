const assert = require("node:assert/strict");
const test = require("node:test");
const { Emitter } = require("../emitter");

test("once runs once", () => {
  const [emitter, heard] = [new Emitter(), []];
  emitter.once("save", (value) => heard.push(value));
  emitter.emit("save", 1);
  emitter.emit("save", 2);
  assert.deepEqual(heard, [1]);
});
